"""COCO's greedy matching, over only the pairs of boxes that overlap.

pycocotools visits every pair of an image forty times, which takes minutes on one marina.
"""

from dataclasses import dataclass

import numpy as np
import shapely

from fdnet_d2.evaluation.boxes import BoxTable, Flags, Floats, Indices, Labels, Predictions
from fdnet_d2.geometry.boxes import area, intersection

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
ANY_AREA = (0.0, np.inf)
UNMATCHED = -1


@dataclass(frozen=True)
class Matches:
    label_of: Indices  # for each detection, its label's row or UNMATCHED
    hit: Flags  # for each detection; one that is neither a hit nor false is ignored
    false: Flags
    wanted: Flags  # for each label, whether leaving it out is a miss


class Matcher:
    """Goes by rotated boxes where both sides have them."""

    def __init__(self, labels: Labels, detections: Predictions) -> None:
        if not (labels.is_rotated and detections.is_rotated):
            labels, detections = labels.plain(), detections.plain()
        self.labels, self.detections = labels, detections
        self._label_area, self._detection_area = labels.area, detections.area
        pairs = [self._close_pairs(image) for image in np.unique(labels.image)]
        none = np.empty(0, int)
        detection, label, iou = map(np.concatenate, zip((none, none, none), *pairs, strict=True))
        # Of two labels that fit equally well, pycocotools takes the later.
        order = np.lexsort((-label, -iou, detection))
        self._detection, self._label, self._iou = detection[order], label[order], iou[order]

    def _close_pairs(self, image: int) -> tuple[Indices, Indices, Floats]:
        labels, detections = self.labels, self.detections
        label, detection = labels.rows_of(image), detections.rows_of(image)
        tree = shapely.STRtree(shapely.polygons(labels[label].outlines))
        touching, touched = tree.query(shapely.polygons(detections[detection].outlines))
        detection, label = detection[touching], label[touched]

        shared = _shared_area(detections[detection], labels[label])
        own = self._detection_area[detection]
        # A difficult label is COCO's crowd: it excuses whatever lies within it.
        whole = np.where(labels.difficult[label], own, own + self._label_area[label] - shared)
        iou = np.divide(shared, whole, out=np.zeros_like(shared), where=whole > 0)
        close = iou >= IOU_THRESHOLDS[0]
        close &= detections.category[detection] == labels.category[label]
        return detection[close], label[close], iou[close]

    def match(self, min_iou: float, areas: tuple[float, float] = ANY_AREA) -> Matches:
        """Best score first, each detection takes the free label that it overlaps most."""
        low, high = areas
        wanted = ~self.labels.difficult & (self._label_area >= low) & (self._label_area <= high)
        close = self._iou >= min_iou
        detection, label = self._detection[close], self._label[close]
        # Wanted labels are offered first; the rest only excuse the detections left over.
        order = np.argsort(~wanted[label], kind="stable")
        label_of = self._pair_greedily(detection[order], label[order])
        hit = np.append(wanted, False)[label_of]  # UNMATCHED picks the last
        in_range = (self._detection_area >= low) & (self._detection_area <= high)
        return Matches(label_of, hit, (label_of == UNMATCHED) & in_range, wanted)

    def _pair_greedily(self, detection: Indices, label: Indices) -> Indices:
        """Accept each pair in turn, if neither box is spoken for."""
        label_of = np.full(len(self.detections), UNMATCHED)
        free, reusable = np.ones(len(self.labels), bool), self.labels.difficult
        # A pair that is the first for both of its boxes needs no loop, and most are settled so.
        first = _first_mentions(detection) & _first_mentions(label)
        label_of[detection[first]], free[label[first]] = label[first], reusable[label[first]]
        left = (label_of[detection] == UNMATCHED) & free[label]
        for one, other in zip(detection[left].tolist(), label[left].tolist(), strict=True):
            if free[other] and label_of[one] == UNMATCHED:
                label_of[one], free[other] = other, reusable[other]
        return label_of


def _shared_area(first: BoxTable, second: BoxTable) -> Floats:
    if first.is_rotated:
        from fdnet_d2.geometry.overlaps import rotated_intersection

        return rotated_intersection(first.rotated, second.rotated)
    return area(intersection(first.xyxy, second.xyxy))


def _first_mentions(rows: Indices) -> Flags:
    places = np.arange(len(rows))
    first = np.full(rows.max(initial=0) + 1, len(rows))
    np.minimum.at(first, rows, places)
    return first[rows] == places

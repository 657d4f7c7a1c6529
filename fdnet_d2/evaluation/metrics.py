"""Average precision, and the score threshold with the best F1. Figures are in percent."""

import math
from dataclasses import dataclass

import numpy as np

from fdnet_d2.evaluation.boxes import Floats, Predictions
from fdnet_d2.evaluation.matching import ANY_AREA, IOU_THRESHOLDS, Matcher, Matches

AREAS = {"AP": ANY_AREA, "APs": (0.0, 32.0**2), "APm": (32.0**2, 96.0**2), "APl": (96.0**2, np.inf)}
RECALLS = np.linspace(0.0, 1.0, 101)
THRESHOLD_WITHOUT_HITS = 0.5


def _mean(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else math.nan


@dataclass(frozen=True)
class Precision:
    """For each of AREAS, precision by (IoU threshold, class, recall); NaN with no such label."""

    by_area: dict[str, Floats]

    @classmethod
    def measure(cls, matcher: Matcher, classes: int) -> "Precision":
        labels, detections = matcher.labels, matcher.detections
        ranking = np.argsort(-detections.score, kind="stable")
        rankings = [ranking[detections.category[ranking] == k] for k in range(classes)]
        shape = (len(IOU_THRESHOLDS), classes, len(RECALLS))
        by_area = {name: np.full(shape, np.nan) for name in AREAS}
        for name, areas in AREAS.items():
            for min_iou, curves in zip(IOU_THRESHOLDS, by_area[name], strict=True):
                matches = matcher.match(min_iou, areas)
                totals = np.bincount(labels.category[matches.wanted], minlength=classes)
                for category in np.flatnonzero(totals):
                    ranked = rankings[category]
                    hits = matches.hit[ranked[(matches.hit | matches.false)[ranked]]].cumsum()
                    precision = np.append(100 * hits / np.arange(1, len(hits) + 1), 0)
                    envelope = np.maximum.accumulate(precision[::-1])[::-1]
                    curves[category] = envelope[np.searchsorted(hits / totals[category], RECALLS)]
        return cls(by_area)

    def _at(self, min_iou: float) -> Floats:
        return self.by_area["AP"][np.abs(IOU_THRESHOLDS - min_iou).argmin()]

    def figures(self, category: int | slice = slice(None)) -> dict[str, float]:
        """COCO's six figures, for all classes or for one."""
        means = {name: _mean(values[:, category]) for name, values in self.by_area.items()}
        return {
            "AP": means.pop("AP"),
            "AP50": _mean(self._at(0.5)[category]),
            "AP75": _mean(self._at(0.75)[category]),
            **means,
        }

    def curve(self, min_iou: float) -> list[float]:
        """Precision at each of RECALLS, averaged over the classes."""
        return [_mean(column) for column in self._at(min_iou).T]


def at_thresholds(
    detections: Predictions, matches: Matches, thresholds: Floats
) -> dict[str, Floats]:
    """What a user gets who keeps the detections that score at least each threshold."""
    hits, false = (
        len(scores) - np.searchsorted(np.sort(scores), thresholds)
        for scores in (detections.score[matches.hit], detections.score[matches.false])
    )
    ships = int(matches.wanted.sum())
    return {
        "threshold": thresholds,
        "precision": 100 * hits / np.maximum(hits + false, 1),
        "recall": 100 * hits / max(ships, 1),
        "F1": 200 * hits / np.maximum(hits + false + ships, 1),
    }


def best_threshold(detections: Predictions, matches: Matches) -> dict[str, float]:
    scores = np.unique(detections.score[matches.hit | matches.false])
    # Halfway between two scores, so that rounding on another machine keeps the same detections.
    thresholds = np.concatenate([scores[:1], (scores[:-1] + scores[1:]) / 2])
    if not matches.hit.any():
        thresholds = np.array([THRESHOLD_WITHOUT_HITS])
    outcomes = at_thresholds(detections, matches, thresholds)
    best = outcomes["F1"].argmax()
    return {name: float(values[best]) for name, values in outcomes.items()}


def median_errors(matcher: Matcher, matches: Matches, threshold: float) -> dict[str, float]:
    """Of the rotated boxes found at a threshold: length in percent, bearing in degrees."""
    kept = matches.hit & (matcher.detections.score >= threshold)
    if not kept.any():
        return {"length_error": math.nan, "bearing_error": math.nan}
    found, true = matcher.detections.rotated[kept], matcher.labels.rotated[matches.label_of[kept]]
    return {
        "length_error": float(np.median(100 * np.abs(found[:, 2] / true[:, 2] - 1))),
        "bearing_error": float(np.median(np.abs((found[:, 4] - true[:, 4] + 90) % 180 - 90))),
    }

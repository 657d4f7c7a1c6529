"""The figures that `fdnet inspect` shows."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from fdnet_d2.data.folder.reader import Dataset
from fdnet_d2.data.labels import Picture
from fdnet_d2.geometry.boxes import area, intersection

FORMAT_VERSION = 1
COCO_SIZE_LIMITS = (32, 96)
COCO_DETECTION_CAP = 100
OVERLAP_IOU = 0.3


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Plain values, ready for JSON."""
    labels = [label for picture in dataset.pictures for label in picture.labels]
    boxes = np.array([label.box for label in labels], np.float64).reshape(-1, 4)
    sizes = np.sqrt(area(boxes))
    counts = np.array([len(picture.labels) for picture in dataset.pictures], np.int64)
    by_size = np.bincount(np.digitize(sizes, COCO_SIZE_LIMITS), minlength=3).tolist()
    return {
        "format_version": FORMAT_VERSION,
        "folder": str(dataset.root),
        "format": dataset.format,
        **_totals(dataset.pictures),
        "difficult": sum(label.difficult for label in labels),
        "polygons": sum(bool(label.polygons) for label in labels),
        "classes": dataset.classes,
        "splits": {
            split: {**_totals(pictures), "held_out": split == "val" and dataset.held_out}
            for split, pictures in dataset.splits.items()
            if pictures
        },
        "image_sides": _spread([max(p.height, p.width) for p in dataset.pictures]),
        "sizes": {
            **dict(zip(("small", "medium", "large"), by_size, strict=True)),
            "pixels": _spread(sizes),
        },
        "crowding": {
            "objects_per_image": _spread(counts),
            "images_over_100": int((counts > COCO_DETECTION_CAP).sum()),
            "overlapping_objects": _overlapping(boxes, counts),
        },
        "trainable": not dataset.faults.fatal,
        "faults": [{**asdict(fault), "file": str(fault.file)} for fault in dataset.faults],
    }


def _totals(pictures: Sequence[Picture]) -> dict[str, int]:
    return {
        "images": len(pictures),
        "objects": sum(len(picture.labels) for picture in pictures),
        "background": sum(not picture.labels for picture in pictures),
    }


def _spread(values: Sequence[float] | NDArray[Any]) -> dict[str, float] | None:
    if not len(values):
        return None
    low, median, high = np.percentile(values, (0, 50, 100)).round(1).tolist()
    return {"min": low, "median": median, "max": high}


def _overlapping(boxes: NDArray[np.float64], counts: NDArray[np.int64]) -> int:
    """How many boxes overlap another of their image by more than OVERLAP_IOU."""
    if not len(boxes):
        return 0
    # The images are laid side by side, so that one tree finds the neighbours in all of them.
    shifts = np.repeat(np.arange(len(counts)), counts) * (boxes.max() + 1)
    shapes = shapely.box(boxes[:, 0] + shifts, boxes[:, 1], boxes[:, 2] + shifts, boxes[:, 3])
    pairs = shapely.STRtree(shapes).query(shapes)
    first, second = pairs[:, pairs[0] != pairs[1]]
    one, other = boxes[first], boxes[second]
    shared = area(intersection(one, other))
    iou = shared / (area(one) + area(other) - shared)
    return len(np.unique(first[iou > OVERLAP_IOU]))

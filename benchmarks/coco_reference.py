"""COCO's AP by the reference code, with no cap on the detections."""

import io
import math
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

Array = NDArray[Any]
Found = Sequence[tuple[Array, Array]]  # each image's XYXY boxes, and their scores


def _indexed(images: Found) -> COCO:
    rows = [
        {"image_id": image, "category_id": 1, "iscrowd": 0, "score": score}
        | {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0)}
        for image, (boxes, scores) in enumerate(images)
        for (x0, y0, x1, y1), score in zip(boxes.tolist(), scores.tolist(), strict=True)
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(len(images))],
        "categories": [{"id": 1}],
        "annotations": [{"id": n, **row} for n, row in enumerate(rows, 1)],
    }
    coco.createIndex()
    return coco


def average_precision(
    truths: Sequence[Array], found: Found, evaluator: Any = COCOeval, by_size: bool = False
) -> str:
    """AP and AP50. `by_size` adds the work of a full evaluation, for timing."""
    with redirect_stdout(io.StringIO()):
        labels = _indexed([(boxes, np.ones(len(boxes))) for boxes in truths])
        scorer = evaluator(labels, _indexed(found), "bbox")
        scorer.params.maxDets = [100] * by_size + [10**9]
        if not by_size:
            scorer.params.areaRng = [[0, math.inf]]
        scorer.evaluate()
        scorer.accumulate()
    precision = 100 * scorer.eval["precision"][:, :, 0, 0, -1]
    return f"AP {precision.mean():.1f}  AP50 {precision[0].mean():.1f}"

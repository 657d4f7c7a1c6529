"""The ships that a model misses by most, and its most confident false alarms."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fdnet_d2.evaluation.boxes import BoxTable, Floats, Indices
from fdnet_d2.evaluation.matching import Matcher, Matches

LISTED = 12
LISTED_PER_IMAGE = 2  # or one marina would fill the list


def _spread_over_images(table: BoxTable, worst_first: Indices) -> list[int]:
    seen: Counter[int] = Counter()
    rows = []
    for row, image in zip(worst_first.tolist(), table.image[worst_first].tolist(), strict=True):
        seen[image] += 1
        if seen[image] <= LISTED_PER_IMAGE:
            rows.append(row)
        if len(rows) == LISTED:
            break
    return rows


def _near(table: BoxTable, image: int, box: Floats) -> list[Any]:
    """The outlines in an image that come within a box's own length of it."""
    others, reach = table[table.rows_of(image)], max(*(box[2:] - box[:2]), 32)
    near = (others.xyxy[:, :2] < box[2:] + reach) & (others.xyxy[:, 2:] > box[:2] - reach)
    return others[near.all(axis=1)].outlines.round(1).tolist()


def worst_mistakes(
    matcher: Matcher, matches: Matches, threshold: float, file_names: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """Counts at the threshold, and the worst of each kind with the outlines around them.

    A miss's score is that of the detection that would find it at a lower threshold, or 0.
    """
    labels, detections = matcher.labels, matcher.detections
    kept = detections.score >= threshold
    shown = detections[kept]
    label_score = np.zeros(len(labels))
    label_score[matches.label_of[matches.hit]] = detections.score[matches.hit]

    def describe(table: BoxTable, score: Floats, worst_first: Indices) -> dict[str, Any]:
        worst = [
            {
                "file_name": file_names[table.image[row]],
                "box": table.xyxy[row].round(1).tolist(),
                "outline": table[np.array([row])].outlines[0].round(1).tolist(),
                "category": int(table.category[row]),
                "score": float(score[row]),
                "labels": _near(labels, table.image[row], table.xyxy[row]),
                "detections": _near(shown, table.image[row], table.xyxy[row]),
            }
            for row in _spread_over_images(table, worst_first)
        ]
        return {"count": len(worst_first), "worst": worst}

    missed = np.flatnonzero(matches.wanted & (label_score < threshold))
    missed = missed[np.lexsort((-labels.area[missed], label_score[missed]))]
    false = np.flatnonzero(matches.false & kept)
    false = false[np.argsort(-detections.score[false], kind="stable")]
    return {
        "misses": describe(labels, label_score, missed),
        "false_alarms": describe(detections, detections.score, false),
    }

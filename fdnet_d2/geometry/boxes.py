"""Plain boxes, (x_min, y_min, x_max, y_max), and outlines, (..., vertices, 2)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Multiplies a box so that larger always means further in.
INWARDS = np.array([1.0, 1, -1, -1])
_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])


def corners(boxes: ArrayLike) -> NDArray[np.float64]:
    """(..., 4) boxes as (..., 4, 2) outlines, clockwise from the top left."""
    return np.asarray(boxes, np.float64)[..., _CORNERS]


def bounds(outlines: ArrayLike) -> NDArray[np.float64]:
    points = np.asarray(outlines, np.float64)
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def area(boxes: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    """Zero for an empty `intersection`."""
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)


def intersection(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    return np.maximum(first * INWARDS, second * INWARDS) * INWARDS


def grown(boxes: ArrayLike, by: ArrayLike) -> NDArray[np.float64]:
    return boxes - np.asarray(by, np.float64)[..., None] * INWARDS

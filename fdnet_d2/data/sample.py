"""A training sample, and how one is cut from a labelled image by an affine map.

Coordinates are continuous: pixel (0, 0) covers the square from (0, 0) to (1, 1).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import cv2
import numpy as np
from numpy.typing import NDArray

from fdnet_d2.geometry.boxes import INWARDS, bounds, corners, grown
from fdnet_d2.geometry.rotated import rotated_corners, smallest_rectangles

Floats = NDArray[np.float64]
Image = NDArray[np.uint8]

# ImageNet's mean, which the model's own padding also amounts to.
FILL = (124, 116, 104)
LEAST_VISIBLE_SHARE = 0.5


@dataclass(frozen=True)
class Source:
    """A labelled image. `read(x, y, width, height)` gives RGB pixels."""

    height: int
    width: int
    read: Callable[[int, int, int, int], Image]
    boxes: Floats  # (M, 4) XYXY
    classes: NDArray[np.int64]
    difficult: NDArray[np.bool_]
    outlines: Floats | None  # (M, vertices, 2), where the labels have polygons
    oriented: bool = False  # whether samples need rotated boxes

    def extent(self, linear: Floats) -> Floats:
        """The XYXY bounds of the whole image under a 2x2 map."""
        return bounds(corners(np.array([0.0, 0, self.width, self.height])) @ linear.T)


@dataclass(frozen=True)
class Sample:
    """An ignored ship is neither a positive nor background."""

    image: Image
    boxes: Floats
    classes: NDArray[np.int64]
    ignored: NDArray[np.bool_]
    rotated: Floats | None = None  # (M, 5)

    @property
    def outlines(self) -> Floats:
        return corners(self.boxes) if self.rotated is None else rotated_corners(self.rotated)


def any_rotation(rng: np.random.Generator) -> Floats:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def place_window(extent: Floats, size: Sequence[int], rng: np.random.Generator) -> Floats:
    """A random corner for a window that lies within `extent`, or holds all of it."""
    return extent[:2] + np.round(rng.random(2) * (extent[2:] - extent[:2] - size))


def cut(source: Source, linear: Floats, corner: Floats, size: Sequence[int]) -> Sample:
    """Map `source` by `linear`, and take the window of `size` (width, height) at `corner`."""
    by_boxes = np.count_nonzero(linear) == 2 and not source.oriented
    outlines = corners(source.boxes) if by_boxes or source.outlines is None else source.outlines
    # Labels may leave room around their polygons, and a turned box must keep it.
    room = (bounds(outlines) - source.boxes) @ INWARDS / 4 * np.sqrt(abs(np.linalg.det(linear)))
    outlines = outlines @ linear.T - corner
    whole = bounds(outlines)
    boxes = whole.clip(0, [*size, *size])
    seen, ignored = (boxes[:, 2:] > boxes[:, :2]).all(axis=1), source.difficult.copy()
    window = corners([0, 0, *size]).astype(np.float32)
    shown = list(outlines)
    for index in np.flatnonzero(seen & (boxes != whole).any(axis=1)):
        hull = cv2.convexHull(outlines[index].astype(np.float32))
        area, visible = cv2.intersectConvexConvex(hull, window)
        seen[index] = area > 0
        if area > 0:
            shown[index] = visible.reshape(-1, 2)
            boxes[index] = bounds(shown[index]).clip(0, [*size, *size])
            ignored[index] |= area < LEAST_VISIBLE_SHARE * cv2.contourArea(hull)
    boxes = grown(boxes, room.clip(0)).clip(0, [*size, *size])
    image = _warp(source, linear, corner, size)
    rotated = smallest_rectangles(list(compress(shown, seen))) if source.oriented else None
    return Sample(image, boxes[seen], source.classes[seen], ignored[seen], rotated)


def _warp(source: Source, linear: Floats, corner: Floats, size: Sequence[int]) -> Image:
    needed = bounds((corners(np.array([0.0, 0, *size])) + corner) @ np.linalg.inv(linear).T)
    low = np.maximum(np.floor(needed[:2]) - 1, 0).astype(int)
    span = np.minimum(np.ceil(needed[2:]) + 1, [source.width, source.height]).astype(int) - low
    if (span <= 0).any():
        return np.full((size[1], size[0], 3), FILL, np.uint8)
    pixels, shift = source.read(*low.tolist(), *span.tolist()), linear @ low - corner
    # Bilinear sampling alone would skip pixels, and with them small ships.
    if (scale := np.sqrt(abs(np.linalg.det(linear)))) < 0.6:
        reduced = np.ceil(span * scale).astype(int)
        pixels = np.asarray(cv2.resize(pixels, reduced.tolist(), interpolation=cv2.INTER_AREA))
        linear = linear * (span / reduced)
    # OpenCV counts from the centres of pixels.
    matrix = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])
    return np.asarray(cv2.warpAffine(pixels, matrix, tuple(size), borderValue=FILL), np.uint8)

"""Nodata, masks and blank margins, and the false ships that their edges make."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from fdnet_d2.geometry.boxes import grown
from fdnet_d2.rasters.masks import SMALLEST_BLANK, large_parts
from fdnet_d2.scenes.tile_detector import Detections

Mask = NDArray[np.bool_]

LEAST_DATA_SHARE = 0.1
# A shred of land that a blank cuts off looks like a ship, but seldom as clearly as a real one.
SCORE_AT_AN_EDGE = 0.7
EDGE_PIXELS = 2


def find_blank(image: NDArray[np.uint8], valid: Mask) -> Mask:
    """What is tagged as no data, a black or white tile, or an untagged margin of pure black.

    A part that is pure white could be a hull.
    """
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    if border[0, 0] in (0, 255) and (border == border[0, 0]).all() and not np.ptp(image):
        return np.ones_like(valid)
    if (~border.any(axis=1)).sum() >= SMALLEST_BLANK:
        black = large_parts(~image.any(axis=2) | ~valid)
        if _is_margin(black):
            return black
    return ~valid if valid.all() else large_parts(~valid)


def _is_margin(flat: Mask) -> bool:
    """A radar's calm sea can be pure black too, but then there are ships and specks in it."""
    _, _, parts, _ = cv2.connectedComponentsWithStats((~flat).view(np.uint8))
    x, y, width, height, area = parts[1:].T
    at_border = (x * y == 0) | (x + width == flat.shape[1]) | (y + height == flat.shape[0])
    return bool(at_border.all() and area.sum() > LEAST_DATA_SHARE * flat.size)


def clear_of(blank: Mask, found: Detections) -> Detections:
    """Drop what has its centre in a blank, and doubt what touches one. Boxes lie in the tile."""
    if not blank.any():
        return found
    x, y = ((found.boxes[:, :2] + found.boxes[:, 2:]) / 2).astype(int).T
    reach = grown(found.boxes, EDGE_PIXELS)
    left, top, right, bottom = reach.round().clip(0, blank.shape[::-1] * 2).astype(int).T
    sums = cv2.integral(blank.view(np.uint8))
    touches = sums[bottom, right] + sums[top, left] > sums[top, right] + sums[bottom, left]
    scores = np.where(touches, found.scores * SCORE_AT_AN_EDGE, found.scores)
    return replace(found, scores=scores)[~blank[y, x]]

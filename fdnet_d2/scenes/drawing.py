"""Drawing outlines on a picture."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

SUBPIXEL_BITS = 4


def draw_outlines(
    image: NDArray[np.uint8],
    outlines: ArrayLike,
    colour: tuple[int, int, int] = (255, 64, 160),
    labels: Sequence[str] | None = None,
    thickness: int = 1,
) -> None:
    """Draw (N, 4, 2) corners on an RGB image, in place, each with its label above it."""
    # OpenCV puts a pixel's centre at whole coordinates; a box puts its corner there.
    corners = np.reshape(outlines, (-1, 4, 2)) - 0.5
    fixed = np.rint(corners * (1 << SUBPIXEL_BITS)).astype(np.int32)
    cv2.polylines(image, list(fixed), True, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS)
    for (x, y), label in zip(corners.min(axis=1), labels or (), strict=False):
        origin = (max(int(x), 0), max(int(y) - 3, 10))
        font = cv2.FONT_HERSHEY_SIMPLEX, 0.4
        (width, height), _ = cv2.getTextSize(label, *font, 1)
        cv2.rectangle(image, (origin[0], origin[1] - height, width, height + 2), colour, cv2.FILLED)
        cv2.putText(image, label, origin, *font, (0, 0, 0), 1, cv2.LINE_AA)

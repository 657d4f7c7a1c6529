"""Where each sample of a deformable convolution lies, and the four pixels around it.

Kernels work on blocks of up to BLOCK points. A block's *plan* holds, for each tap, the arrays
below, each BLOCK long, so that the compiler can vectorise their arithmetic across points.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fdnet_d2.ops.backends import Pair
from fdnet_d2.ops.cpu.launch import function, inline
from fdnet_d2.ops.cpu.vectors import as_integers

BLOCK = 96
# Four pixel numbers (row by row), their weights with the mask, then two values for each axis.
PIXELS, WEIGHTS, Y_SHARES, X_SHARES, Y_SLOPES, X_SLOPES, MASK, _Y, _X, _IMAGE, TAP_PLAN = (
    field * BLOCK for field in (0, 4, 8, 10, 12, 14, 16, 17, 18, 19, 20)
)


class Sampling(NamedTuple):
    offset: Any
    offset_strides: tuple[int, ...]
    mask: Any
    mask_strides: tuple[int, ...]
    size: tuple[int, ...]
    out_size: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: Pair
    padding: Pair
    dilation: Pair


def describe(
    input: Tensor, offset: Tensor, mask: Tensor | None, weight: Tensor, *geometry: Pair
) -> Sampling:
    if mask is None:
        # Not a constant: this module may be imported during a trace, where tensors are fake.
        mask = offset.new_ones((), dtype=torch.float32).as_strided((1,) * 4, (0,) * 4)
    size, out_size, kernel = (tuple(tensor.shape)[2:] for tensor in (input, offset, weight))
    return Sampling(offset, offset.stride(), mask, mask.stride(), size, out_size, kernel, *geometry)


@inline
def _neighbours(position: Any, size: int, shares: Any, slopes: Any) -> tuple[Any, Any]:
    """The two pixels around a position on one axis. Stores their shares, and those shares' slopes.

    A pixel off the map has share and slope zero, and is replaced by one that is safe to read.
    """
    # NaN fails the comparison too.
    position = position if abs(position) < np.float32(2**30) else np.float32(-2)
    floor = np.floor(position)
    low, fraction = np.int32(floor), position - floor
    has_low = np.float32((low >= 0) & (low < size))
    has_high = np.float32((low >= -1) & (low < size - 1))
    shares[0], shares[BLOCK] = has_low - fraction * has_low, fraction * has_high
    slopes[0], slopes[BLOCK] = -has_low, has_high
    return min(max(low, 0), size - 1), min(max(low + 1, 0), size - 1)


@function
def make_plan(plans: Any, at: Sampling, first: int, points: int) -> None:
    """For the points from `first` on, counted through the batch."""
    height, width = np.int32(at.size[0]), np.int32(at.size[1])
    for point in range(points):
        rows, column = divmod(first + point, at.out_size[1])
        image, row = divmod(rows, at.out_size[0])
        step, mask_step = at.offset_strides, at.mask_strides
        offset = at.offset + (image * step[0] + row * step[2] + column * step[3])
        mask = at.mask + (image * mask_step[0] + row * mask_step[2] + column * mask_step[3])
        plan = plans + point
        for tap_y in range(at.kernel[0]):
            y = np.float32(row * at.stride[0] - at.padding[0] + tap_y * at.dilation[0])
            for tap_x in range(at.kernel[1]):
                x = np.float32(column * at.stride[1] - at.padding[1] + tap_x * at.dilation[1])
                plan[_Y], plan[_X], plan[MASK] = y + offset[0], x + offset[step[1]], mask[0]
                as_integers(plan)[_IMAGE] = image * height
                plan, offset, mask = plan + TAP_PLAN, offset + 2 * step[1], mask + mask_step[1]

    for tap in range(at.kernel[0] * at.kernel[1]):
        # The bound lets the compiler see that the arrays do not overlap.
        for point in range(BLOCK):
            plan = plans + (tap * TAP_PLAN + point)
            top, bottom = _neighbours(plan[_Y], height, plan + Y_SHARES, plan + Y_SLOPES)
            left, right = _neighbours(plan[_X], width, plan + X_SHARES, plan + X_SLOPES)
            integers = as_integers(plan)
            top, bottom = (integers[_IMAGE] + top) * width, (integers[_IMAGE] + bottom) * width
            integers[PIXELS], integers[PIXELS + BLOCK] = top + left, top + right
            integers[PIXELS + 2 * BLOCK], integers[PIXELS + 3 * BLOCK] = (
                bottom + left,
                bottom + right,
            )
            for corner in range(4):
                y_share = plan[Y_SHARES + (corner >> 1) * BLOCK]
                x_share = plan[X_SHARES + (corner & 1) * BLOCK]
                plan[WEIGHTS + corner * BLOCK] = plan[MASK] * y_share * x_share


@inline
def corners(plan: Any, channels: int) -> Any:
    """Where a sample's four pixels start in a channels-last tensor, and their weights."""
    pixels, weights = as_integers(plan + PIXELS), plan + WEIGHTS
    return (
        pixels[0] * channels,
        pixels[BLOCK] * channels,
        pixels[2 * BLOCK] * channels,
        pixels[3 * BLOCK] * channels,
    ), (weights[0], weights[BLOCK], weights[2 * BLOCK], weights[3 * BLOCK])

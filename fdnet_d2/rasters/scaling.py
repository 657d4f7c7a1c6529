"""Turning 16-bit, float, power and decibel values into 8 bits, with one gain for the whole scene.

Zero stays black and the mapping is linear in amplitude. A stretch between two percentiles would
spread the few grey levels of an empty sea over the whole range, and make noise look like ships.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

# (bands, height, width) values, and which of the (height, width) pixels hold data.
Patch = tuple[NDArray[Any], NDArray[np.bool_]]

# Reflectance over water dips below zero by thousandths; backscatter in decibels by tens.
DECIBEL_MEDIANS = (-60.0, -2.0)
# The grey of the median pixel: in an empty scene, and at most wherever something is clipped.
EMPTY_SEA_GREY = 40
OPEN_SEA_GREY = 20
SATURATED = 2.0**100  # floats from here on
SPECKLE_CELL = 8
GLINT_PIXELS = 12


@dataclass(frozen=True)
class Scaling:
    black: float = 0.0
    white: float = 255.0
    unit: Literal["amplitude", "power", "decibels"] = "amplitude"

    def amplitude(self, values: NDArray[Any]) -> NDArray[np.float32]:
        if self.unit == "decibels":
            return 10 ** (np.minimum(values, 200, dtype=np.float32) / 20)
        levels = values.astype(np.float32)
        return np.sqrt(levels.clip(0)) if self.unit == "power" else levels

    def apply(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        levels = self.amplitude(values)
        levels -= self.black
        levels.clip(0, self.white - self.black, out=levels)
        levels *= 255 / (self.white - self.black)
        return np.rint(levels, out=levels).astype(np.uint8)


def fit_scaling(patches: Sequence[Patch], power_below: float = 0.0) -> Scaling:
    """Choose the scaling from samples of a scene. A median under `power_below` means power."""
    patches = _without_saturation(patches)
    values = np.concatenate([bands[:, valid].ravel() for bands, valid in patches])
    if not values.size:
        return Scaling()
    values = values.astype(np.float32)
    median = float(np.median(values))
    is_decibels = DECIBEL_MEDIANS[0] < median < DECIBEL_MEDIANS[1] and values.max() < 100
    if is_decibels or 0 < median < power_below:
        scaling = Scaling(unit="decibels" if is_decibels else "power")
        linear = [(scaling.amplitude(bands), valid) for bands, valid in patches]
        return replace(scaling, white=_white(scaling.amplitude(values), linear))
    black = float(np.quantile(values, 0.01)) if median <= 0 else 0.0
    shifted = [(bands.astype(np.float32) - black, valid) for bands, valid in patches]
    return Scaling(black, black + (_white(values - black, shifted) or max(-black, 1.0)))


def _without_saturation(patches: Sequence[Patch]) -> Sequence[Patch]:
    """A type's largest value is a code for saturation or fill, if beside it the rest is black."""
    dtype = patches[0][0].dtype
    largest = (
        np.iinfo(dtype).max if dtype.kind in "ui" else min(float(np.finfo(dtype).max), SATURATED)
    )
    below = [(bands, valid & (bands < largest).all(axis=0)) for bands, valid in patches]
    rest = np.concatenate([bands[:, valid].ravel() for bands, valid in below])
    return below if rest.size and np.median(rest) < largest / 32 else patches


def _white(values: NDArray[np.float32], patches: Sequence[Patch]) -> float:
    """The level that becomes 255: glints may clip, but the sea is never made bright."""
    median, bright, peak = np.quantile(values, [0.5, 0.999, 1]).tolist()
    if _is_featureless(patches):
        return median * 255 / EMPTY_SEA_GREY
    # Values that pile up at the top were stretched and clipped once already.
    if (values > 0.97 * peak).sum() > max(GLINT_PIXELS, 0.02 * (values > 0.5 * peak).sum()):
        return peak
    lowest = median * 255 / OPEN_SEA_GREY
    # Where ships cover under a thousandth of the scene, `bright` is still sea: go by the ships.
    ships = values[values > lowest]
    if bright < lowest and len(ships) > GLINT_PIXELS:
        bright = float(np.quantile(ships, 0.75))
    return min(peak, max(bright, lowest))


def _is_featureless(patches: Sequence[Patch]) -> bool:
    """Whether nothing stands out once speckle is averaged away."""
    cell = (SPECKLE_CELL, SPECKLE_CELL)
    means = []
    for bands, valid in patches:
        share = cv2.blur(valid.astype(np.float32), cell)
        total = cv2.blur(bands.mean(axis=0) * valid, cell)
        means.append(total[share > 0.9] / share[share > 0.9])
    smooth = np.concatenate(means)
    return bool(smooth.size and np.ptp(smooth) < 0.8 * np.median(smooth))

"""A scene of any size and type, read by windows as 8-bit RGB."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
from numpy.typing import NDArray

from fdnet_d2.rasters.grid import Window
from fdnet_d2.rasters.masks import large_parts
from fdnet_d2.rasters.scaling import Patch, Scaling, fit_scaling
from fdnet_d2.rasters.sources import LOWEST_DATA, ArraySource, FileSource, open_dataset, pixel_bytes

SceneInput = str | Path | NDArray[Any]

SAMPLE_SIDE = 256
SAMPLE_PATCHES = 64
CACHE_BYTES = (32 << 20, 768 << 20)

logger = logging.getLogger(__name__)


class Scene:
    def __init__(self, source: FileSource | ArraySource) -> None:
        self._source = source
        self.is_8_bit = source.is_8_bit
        self.height: int = source.height
        self.width: int = source.width
        self.dataset: rasterio.DatasetReader | None = source.dataset

    def read(self, x: int, y: int, width: int, height: int) -> NDArray[np.uint8]:
        """(height, width, 3) RGB, cut to the scene's edges. Nodata is black."""
        left, top = max(x, 0), max(y, 0)
        right, bottom = min(x + width, self.width), min(y + height, self.height)
        if right <= left or bottom <= top:
            return np.zeros((max(bottom - top, 0), max(right - left, 0), 3), np.uint8)
        return self.read_masked(Window(left, top, right - left, bottom - top))[0]

    def read_masked(
        self, window: Window, shape: tuple[int, int] | None = None
    ) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """RGB, resampled to `shape` (height, width) if given, and which pixels hold data."""
        values, valid = self._values(window, shape or (window.height, window.width))
        if not self.is_8_bit:
            # An untagged margin of zeros stays black, also where zero decibels would be bright.
            values = self.scaling.apply(values) * values.any(axis=0)
        if not valid.all():
            if self.is_8_bit:
                # Where nodata is 255, so is a white hull.
                valid = valid | ((values == 255).all(axis=0) & ~large_parts(~valid))
            values = values * valid
        return np.asarray(cv2.merge(list(values) * (3 // len(values))), np.uint8), valid

    @cached_property
    def scaling(self) -> Scaling:
        """Fitted to patches spread over the scene, and closer together if most are blank."""
        rows, columns = range(0, self.height, SAMPLE_SIDE), range(0, self.width, SAMPLE_SIDE)
        step = math.ceil(math.sqrt(len(rows) * len(columns) / SAMPLE_PATCHES))
        while True:
            patches = [
                patch
                for y in rows[min(step, len(rows)) // 2 :: step]
                for x in columns[min(step, len(columns)) // 2 :: step]
                if (patch := self._sample(x, y))[1].any()
            ]
            if step == 1 or len(patches) >= SAMPLE_PATCHES // 8:
                break
            step //= 2
        scaling = fit_scaling(patches, self._source.power_below) if patches else Scaling()
        if scaling.unit == "power" and self._source.power_below < math.inf:
            _warn_once_of_power()
        return scaling

    def _sample(self, x: int, y: int) -> Patch:
        width, height = min(SAMPLE_SIDE, self.width - x), min(SAMPLE_SIDE, self.height - y)
        values, valid = self._values(Window(x, y, width, height), (height, width))
        return values, valid & values.any(axis=0)

    def _values(self, window: Window, shape: tuple[int, int]) -> Patch:
        values, valid = self._source.read(window, shape)
        if values.dtype.kind != "u":
            usable = np.isfinite(values) & (values >= LOWEST_DATA)
            values, valid = np.where(usable, values, 0), valid & usable.any(axis=0)
        return values, valid


@cache
def _warn_once_of_power() -> None:
    logger.warning(
        "Radar values under 1 are taken for power, as calibrated products hold it. If they are "
        "amplitude, add _amp to the file's name."
    )


@contextmanager
def open_scene(
    source: SceneInput, bands: Sequence[int] | None = None, window_rows: int = 1024
) -> Iterator[Scene]:
    """Open a file or an array. `bands` is one band, or red, green and blue, counted from 1.

    Windows of up to `window_rows` can be read side by side without decoding a strip twice.
    """
    if isinstance(source, np.ndarray):
        yield Scene(ArraySource(source, bands))
        return
    with open_dataset(source) as dataset:
        # GDAL would keep 5% of the machine's memory. One row of tiles is all that is read twice.
        row_of_tiles = dataset.width * (window_rows + 512) * pixel_bytes(dataset)
        with rasterio.Env(GDAL_CACHEMAX=int(np.clip(row_of_tiles, *CACHE_BYTES))):
            yield Scene(FileSource(dataset, bands))

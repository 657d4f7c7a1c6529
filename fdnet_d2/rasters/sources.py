"""Where a scene's values come from: a file that GDAL opens, or an array."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from fdnet_d2.errors import FDNetError, unreadable
from fdnet_d2.rasters.bands import band_words, choose_bands, power_below
from fdnet_d2.rasters.grid import Window
from fdnet_d2.rasters.scaling import SATURATED, Patch

MAX_SIDE = 500_000
MAX_PIXELS = 20_000_000_000
MAX_BLOCK_BYTES = 4 << 30
# Fill values such as -9999, -32768 and -3.4e38 often come without a nodata tag.
LOWEST_DATA = -9998


def check_size(name: str | Path, height: int, width: int, max_pixels: int = MAX_PIXELS) -> None:
    if max(height, width) > MAX_SIDE or height * width > max_pixels:
        raise FDNetError(
            f"{name} claims to be {width:,} x {height:,} px; the limit is {MAX_SIDE:,} px a side "
            f"and {max_pixels:,} px in all. If its header is right, cut it into parts."
        )


@contextmanager
def open_dataset(path: str | Path) -> Iterator[rasterio.DatasetReader]:
    # Listing a folder of 20,000 images at each open costs more than reading one of them.
    # GDAL's shortcut for whole PNGs returns the rows of a truncated file without an error.
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN=True, GDAL_PNG_WHOLE_IMAGE_OPTIM=False):
        try:
            with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                dataset = rasterio.open(path)
        except (RasterioError, ValueError) as error:
            raise unreadable(path, error) from error
        with dataset:
            if not dataset.count:
                parts = ", ".join(dataset.subdatasets[:5])
                raise FDNetError(f"{path} has no bands of its own. Name one of its parts: {parts}")
            check_size(path, dataset.height, dataset.width)
            rows, columns = dataset.block_shapes[0]
            if rows * columns * pixel_bytes(dataset) > MAX_BLOCK_BYTES:
                raise FDNetError(
                    f"{path} claims to be stored in blocks of over {MAX_BLOCK_BYTES >> 30} GB, "
                    "the limit. If that is right, convert it: gdal_translate -co TILED=YES."
                )
            yield dataset


def pixel_bytes(dataset: rasterio.DatasetReader) -> int:
    return sum(4 if name == "complex_int16" else np.dtype(name).itemsize for name in dataset.dtypes)


class FileSource:
    def __init__(self, dataset: rasterio.DatasetReader, bands: Sequence[int] | None) -> None:
        self.dataset = dataset
        self.height, self.width = dataset.shape
        roles = [role.name for role in dataset.colorinterp]
        words = band_words(dataset)
        # Multispectral products, which have more bits, run from blue to infrared.
        red_first = dataset.dtypes[0] == "uint8"
        self._bands = choose_bands(dataset.name, bands, roles, words, red_first)
        first = self._bands[0]
        self.power_below = power_below(dataset, first)
        if len({dataset.dtypes[band - 1] for band in self._bands}) > 1:
            raise FDNetError(f"{dataset.name} mixes data types. Choose bands of one with --bands.")
        self._palette = _palette(dataset, first) if len(self._bands) == 1 else None
        self.is_8_bit = self._palette is not None or dataset.dtypes[first - 1] == "uint8"
        flags = dataset.mask_flag_enums[first - 1]
        # GDAL takes any fourth 8-bit band for alpha, also one that is named as infrared.
        is_false_alpha = MaskFlags.alpha in flags and words[-1] & {"nir", "ir", "infrared"}
        self._is_masked = MaskFlags.all_valid not in flags and not is_false_alpha

    def read(self, window: Window, shape: tuple[int, int]) -> Patch:
        if "complex" not in self.dataset.dtypes[self._bands[0] - 1]:
            return self._read(window, shape)
        # GDAL would average the phases away.
        values, valid = self._read(window, (window.height, window.width))
        return _resampled(np.abs(values), valid, shape)

    def _read(self, window: Window, shape: tuple[int, int]) -> Patch:
        resampling = Resampling.average if shape[1] < window.width else Resampling.bilinear
        where = {
            "window": rasterio.windows.Window(*window),
            "out_shape": (len(self._bands), *shape),
        }
        try:
            values = self.dataset.read(
                self._bands,
                resampling=resampling if self._palette is None else Resampling.nearest,
                **where,
            )
            valid = np.ones(shape, bool)
            if self._is_masked:
                valid = self.dataset.read_masks(self._bands, **where).any(axis=0)
        except RasterioError as error:
            raise unreadable(self.dataset.name, error.__cause__ or error) from error
        if self._palette is not None:
            return self._palette[:, values[0]], valid
        return (values if self.is_8_bit else self._unpacked(values)), valid

    def _unpacked(self, stored: NDArray[Any]) -> NDArray[Any]:
        """Under the bands' scale and offset tags. Untagged fill and saturation stay so."""
        tags = np.array([self.dataset.scales, self.dataset.offsets], np.float32)
        scale, offset = tags[:, np.subtract(self._bands, 1), None, None]
        if (scale == 1).all() and not offset.any():
            return stored
        is_fill = (stored == 0) | (stored.real < LOWEST_DATA)
        values = np.where(is_fill, stored, stored * scale + offset)
        if stored.dtype.kind in "ui":
            values[stored == np.iinfo(stored.dtype).max] = SATURATED
        return values


class ArraySource:
    """(height, width), (height, width, bands), or bands first as rasterio gives them."""

    dataset, power_below = None, 0.0

    def __init__(self, array: NDArray[Any], bands: Sequence[int] | None) -> None:
        if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "uifc":
            raise FDNetError(
                f"An array of shape {array.shape} and type {array.dtype} is not an image. "
                "Give numbers as (height, width) or (height, width, bands)."
            )
        if array.ndim == 2:
            array = array[None]
        elif array.shape[2] <= max(array.shape[0], 4):
            array = array.transpose(2, 0, 1)
        self._array = array
        count, self.height, self.width = array.shape
        self.is_8_bit = array.dtype == np.uint8
        chosen = choose_bands("The array", bands, ["undefined"] * count, [], red_first=True)
        self._bands = [band - 1 for band in chosen]

    def read(self, window: Window, shape: tuple[int, int]) -> Patch:
        x, y, width, height = window
        crop = self._array[self._bands, y : y + height, x : x + width]
        values, valid = np.ma.filled(crop, 0), ~np.ma.getmaskarray(crop).all(axis=0)
        return _resampled(np.abs(values) if np.iscomplexobj(values) else values, valid, shape)


def _resampled(values: NDArray[Any], valid: NDArray[np.bool_], shape: tuple[int, int]) -> Patch:
    if shape == valid.shape:
        return values, valid
    values = values if values.dtype == np.uint8 else values.astype(np.float32)
    method, size = cv2.INTER_AREA if shape[1] < valid.shape[1] else cv2.INTER_LINEAR, shape[::-1]
    return (
        np.stack([cv2.resize(band, size, interpolation=method) for band in values]),
        cv2.resize(valid.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0,
    )


def _palette(dataset: rasterio.DatasetReader, band: int) -> NDArray[np.uint8] | None:
    """(3, values) colours of an indexed band, or the greys of one with fewer than 8 bits."""
    if dataset.colorinterp[band - 1] == ColorInterp.palette:
        colours = np.zeros((3, 1 << 16), np.uint8)
        for index, colour in dataset.colormap(band).items():
            colours[:, index] = colour[:3]
        return colours
    bits = int(dataset.tags(band, "IMAGE_STRUCTURE").get("NBITS", 8))
    return np.linspace([0] * 3, 255, 1 << bits, axis=1).astype(np.uint8) if bits < 8 else None

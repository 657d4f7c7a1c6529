"""Whole images and their headers, for training. Common files take shortcuts around GDAL."""

import operator
import os
import struct
import warnings
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, TiffImagePlugin
from PIL.JpegImagePlugin import JpegImageFile

from fdnet_d2.errors import unreadable
from fdnet_d2.rasters.grid import Window
from fdnet_d2.rasters.scene import open_scene
from fdnet_d2.rasters.sources import FileSource, check_size, open_dataset

IMAGE_SUFFIXES = frozenset(
    {".bmp", ".img", ".j2k", ".jp2", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".vrt", ".webp"}
)
MAX_WHOLE_PIXELS = 1_000_000_000
HEAD_BYTES = 24
JPEG_START, JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
PNG_START, PNG_END = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"IEND\xaeB`\x82"
TIFF_STARTS = (b"II*\0", b"MM\0*")


class ImageHeader(NamedTuple):
    height: int
    width: int
    exif_orientation: int


def read_image(path: str | Path) -> NDArray[np.uint8]:
    """(height, width, 3) RGB, scaled as detection scales it. EXIF rotation is not applied."""
    if header := _plain_jpeg_header(path, *_ends(path)):
        check_size(path, header.height, header.width, MAX_WHOLE_PIXELS)
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        if (image := cv2.imdecode(np.fromfile(path, np.uint8), flags)) is not None:
            return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB, dst=image), np.uint8)
    with open_scene(path) as scene:
        check_size(path, scene.height, scene.width, MAX_WHOLE_PIXELS)
        return scene.read(0, 0, scene.width, scene.height)


def image_header(path: str | Path) -> ImageHeader:
    """Read the header, and check quickly that the file is not cut short."""
    head, tail = _ends(path)
    if header := _plain_jpeg_header(path, head, tail) or _png_or_tiff_header(path, head, tail):
        check_size(path, header.height, header.width)
        return header
    with open_dataset(path) as dataset:
        last_band = FileSource(dataset, [dataset.count])
        # BMP stores its rows from the bottom up.
        for y in (0, dataset.height - 1):
            last_band.read(Window(dataset.width - 1, y, 1, 1), (1, 1))
        text = dataset.tags().get("EXIF_Orientation", "")
        return ImageHeader(dataset.height, dataset.width, int(text) if text.isdecimal() else 1)


def _ends(path: str | Path) -> tuple[bytes, bytes]:
    try:
        with Path(path).open("rb") as file:
            head = file.read(HEAD_BYTES)
            file.seek(max(file.seek(0, os.SEEK_END) - len(PNG_END), 0))
            return head, file.read()
    except OSError as error:
        raise unreadable(path, error.strerror) from error


def _plain_jpeg_header(path: str | Path, head: bytes, tail: bytes) -> ImageHeader | None:
    """None unless this is a whole 8-bit grey or RGB JPEG. GDAL reads, or explains, all others."""
    if not head.startswith(JPEG_START) or not tail.endswith(JPEG_END):
        return None
    try:
        with JpegImageFile(path) as jpeg:
            orientation = jpeg.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, OSError):
        return None
    return ImageHeader(jpeg.height, jpeg.width, orientation) if jpeg.mode in ("L", "RGB") else None


def _png_or_tiff_header(path: str | Path, head: bytes, tail: bytes) -> ImageHeader | None:
    """None unless this is plainly a whole PNG or TIFF."""
    if head.startswith(PNG_START) and tail == PNG_END:
        width, height = struct.unpack(">II", head[len(PNG_START) :])
        return ImageHeader(height, width, 1)
    if not head.startswith(TIFF_STARTS):
        return None
    try:
        with Path(path).open("rb") as file, warnings.catch_warnings(action="error"):
            tags, names = TiffImagePlugin.ImageFileDirectory_v2(head[:8]), ExifTags.Base
            file.seek(tags.next)
            tags.load(file)
            starts = tags.get(names.StripOffsets) or tags[names.TileOffsets]
            lengths = tags.get(names.StripByteCounts) or tags[names.TileByteCounts]
            whole = max(map(operator.add, starts, lengths)) <= file.seek(0, os.SEEK_END)
            header = ImageHeader(tags[names.ImageLength], tags[names.ImageWidth], 1)
    except (OSError, KeyError, ValueError, TypeError, struct.error, Warning):
        return None
    return header if whole else None

"""Showing a scene's tiles to a tile detector."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fdnet_d2.rasters import SceneInput, open_scene
from fdnet_d2.rasters.scaling import Scaling
from fdnet_d2.scenes.blanks import clear_of, find_blank
from fdnet_d2.scenes.plan import Plan, Sighting, Tile
from fdnet_d2.scenes.tile_detector import LOWEST_THRESHOLD, Detections, TileDetector

Item = TypeVar("Item")


def scan(detector: TileDetector, plan: Plan) -> Iterator[Sighting]:
    return scan_tiles(detector, plan.scene, plan.options.bands, plan.tiles, plan.threshold)


def scan_tiles(
    detector: TileDetector,
    scene: SceneInput,
    bands: Sequence[int] | None,
    tiles: Sequence[Tile],
    threshold: float,
    scaling: Scaling | None = None,
) -> Iterator[Sighting]:
    """Each tile's detections, in scene pixels."""
    # The bow of a long ship may score less in its tile than the ship must.
    floor = max(threshold / 2, LOWEST_THRESHOLD)
    pictures = _one_ahead(_read_tiles(scene, bands, tiles, scaling))
    for (image, blank), (window, (height, width)) in zip(pictures, tiles, strict=True):
        if blank.all():
            yield window, Detections.join([])
            continue
        found = detector(image, floor)
        boxes = found.boxes.astype(float).clip(0, (width, height) * 2)
        keep = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        scale = window.width / width, window.height / height
        yield window, clear_of(blank, replace(found, boxes=boxes)[keep]).moved(scale, window[:2])


def _read_tiles(
    scene: SceneInput, bands: Sequence[int] | None, tiles: Sequence[Tile], scaling: Scaling | None
) -> Generator[tuple[NDArray[np.uint8], NDArray[np.bool_]], None, None]:
    rows = max((tile.window.height for tile in tiles), default=0)
    with open_scene(scene, bands, rows) as opened:
        if scaling is not None:
            opened.scaling = scaling
        for tile in tiles:
            image, valid = opened.read_masked(*tile)
            yield image, find_blank(image, valid)


def _one_ahead(items: Generator[Item, None, None]) -> Iterator[Item]:
    """Read the next tile while the network runs. GDAL's settings stay on the one reading thread."""
    with ThreadPoolExecutor(1) as reader:
        try:
            coming = reader.submit(next, items, None)
            while (item := coming.result()) is not None:
                coming = reader.submit(next, items, None)
                yield item
        finally:
            reader.submit(items.close)

"""Deciding which tiles of a scene to search, and putting their detections on the map."""

import logging
import math
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from fdnet_d2.errors import FDNetError
from fdnet_d2.geometry.boxes import corners, grown
from fdnet_d2.rasters import SceneInput, Window, open_scene, tile_grid
from fdnet_d2.rasters.sources import check_size
from fdnet_d2.scenes.aoi import AreaOfInterest
from fdnet_d2.scenes.fingerprints import fingerprint
from fdnet_d2.scenes.georeference import Georeference, lonlat_polygons, read_georeference
from fdnet_d2.scenes.merge import merge_tiles
from fdnet_d2.scenes.options import Options
from fdnet_d2.scenes.ships import Ships, locate, scene_name
from fdnet_d2.scenes.suitability import suited_gsd, warn_of_radar
from fdnet_d2.scenes.tile_detector import LOWEST_THRESHOLD, Detections, ModelDescription

MAX_ENLARGEMENT = 16
# Networks pad to a multiple of their stride; tiles that are one already waste nothing.
TILE_STEP = 32

logger = logging.getLogger(__name__)


class Tile(NamedTuple):
    window: Window  # in scene pixels
    shape: tuple[int, int]  # the height and width that the network is given


Sighting = tuple[Window, Detections]


class Plan:
    """Made from the header alone, so a scene that cannot be searched fails before any work."""

    def __init__(self, scene: SceneInput, model: ModelDescription, options: Options) -> None:
        options.check(model)
        self.scene, self.options, self._model = scene, options, model
        self.name = scene_name(scene)
        self.threshold = max(options.threshold or model.threshold, LOWEST_THRESHOLD)
        with open_scene(scene, options.bands) as opened:
            size = np.array([opened.width, opened.height])
            self.fingerprint = fingerprint(opened.dataset.files if opened.dataset else [])
            self._georeference = read_georeference(opened.dataset)
            warn_of_radar(opened.dataset, model)
        if self._georeference is None and (asked := options.on_the_ground):
            raise FDNetError(
                f"{self.name} has no georeference, so {asked[0]} cannot apply to it. "
                "Leave that option out, or georeference the scene."
            )
        resampled = self._resampled_size(size)
        tile, overlap = options.tiling(model)
        self._overlap = overlap * float((size / resampled).min())
        columns, rows = (_spans(*pair, tile, overlap) for pair in zip(size, resampled, strict=True))
        self.tiles = [
            Tile(Window(x, y, width, height), (shown_height, shown_width))
            for y, height, shown_height in rows
            for x, width, shown_width in columns
        ]
        if options.aoi and self._georeference:
            self._keep_tiles_in(options.aoi, self._georeference)

    def finish(self, sightings: Sequence[Sighting]) -> Ships:
        found = merge_tiles(sightings, self._overlap)
        found = found[found.scores >= np.float32(self.threshold)]
        arrays = locate(found, self._georeference)
        if self.options.aoi:
            inside = self.options.aoi.touches(shapely.points(arrays["lonlat"]))
            arrays = {name: array[inside] for name, array in arrays.items()}
        return self.ships(arrays)

    def ships(self, arrays: Mapping[str, NDArray[Any]]) -> Ships:
        names, oriented = tuple(self._model.classes), self._model.rotated_nms is not None
        return Ships(self.scene, self.options.bands, self.threshold, names, oriented, **arrays)

    def _resampled_size(self, size: NDArray[np.int64]) -> NDArray[np.int64]:
        if self._georeference is None:
            return size
        # Measured even if unused: a georeference that is off the Earth fails here, not at the end.
        metres = self._georeference.pixel_size(*size / 2)
        suited = suited_gsd(self.name, float(metres.mean()), self._model)
        if (gsd := self.options.gsd or suited) is None:
            return size
        if metres.max() > gsd * MAX_ENLARGEMENT:
            raise FDNetError(
                f"{self.name} has {metres.max():.3g} m a pixel, too coarse for {gsd:g} m: it "
                f"can be enlarged {MAX_ENLARGEMENT} times at most. "
                "Use a finer scene, or a larger --gsd."
            )
        resampled = np.rint(size * metres / gsd).clip(1).astype(np.int64)
        check_size(f"{self.name}, at {gsd:g} m a pixel,", resampled[1], resampled[0])
        return resampled

    def _keep_tiles_in(self, aoi: AreaOfInterest, georeference: Georeference) -> None:
        boxes = np.array([(x, y, x + w, y + h) for (x, y, w, h), _ in self.tiles])
        # A ship whose centre is inside may reach into a tile that is not.
        reach = corners(grown(boxes, self._overlap))
        inside = aoi.touches(lonlat_polygons(georeference.lonlat(reach)))
        self.tiles = list(compress(self.tiles, inside))
        if not self.tiles:
            logger.warning("%s lies outside %s: nothing was searched.", self.name, aoi.path)


def _spans(length: int, resampled: int, tile: int, overlap: int) -> list[tuple[int, int, int]]:
    """Along one axis, each tile's start and length in the scene, and its length as shown.

    Tiles shrink until they just cover the scene: 1,100 px takes two of 640, not two of 1,024.
    """
    count = max(math.ceil((resampled - overlap) / (tile - overlap)), 1)
    needed = max((resampled - overlap) / count, 1) + overlap
    side = min(math.ceil(needed / TILE_STEP) * TILE_STEP, tile)
    spans = []
    for start, _, shown, _ in tile_grid(1, int(resampled), side, overlap):
        first, last = start * length // resampled, -(-(start + shown) * length // resampled)
        spans.append((int(first), int(last - first), shown))
    return spans

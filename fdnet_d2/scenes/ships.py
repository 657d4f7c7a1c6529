"""What was found in one scene."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import shapely
from numpy.typing import NDArray

from fdnet_d2.errors import FDNetError
from fdnet_d2.geometry.boxes import corners
from fdnet_d2.rasters import SceneInput
from fdnet_d2.scenes.georeference import LONLAT, Georeference, lonlat_polygons
from fdnet_d2.scenes.tile_detector import Detections

if TYPE_CHECKING:
    import geopandas

ARRAYS = ("boxes", "scores", "classes", "lonlat", "measures", "outlines", "corners")
CORNER_COLUMNS = tuple(f"{axis}{corner}" for corner in "1234" for axis in "xy")


@dataclass(frozen=True, eq=False)
class Ships:
    """The ships of one scene, best first. What cannot be known is NaN.

    Degrees need a georeference, and `measures` an oriented model as well.
    """

    scene: SceneInput = field(repr=False)
    bands: tuple[int, ...] | None = field(repr=False)
    threshold: float
    class_names: tuple[str, ...]
    oriented: bool
    boxes: NDArray[np.float64]  # (N, 4): x_min, y_min, x_max, y_max, in scene pixels
    scores: NDArray[np.float64]  # (N,)
    classes: NDArray[np.int64]  # (N,): indices into `class_names`
    lonlat: NDArray[np.float64]  # (N, 2): the boxes' centres
    measures: NDArray[np.float64]  # (N, 3): length and beam in metres, bearing in degrees
    outlines: NDArray[np.float64] = field(repr=False)  # (N, 4, 2): rotated or plain, in pixels
    corners: NDArray[np.float64] = field(repr=False)  # the outlines in longitude and latitude

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def image(self) -> str:
        return scene_name(self.scene)

    def at_least(self, metres: float | None) -> Self:
        """Those of that length or more."""
        if not metres:
            return self
        kept = self.measures[:, 0] >= metres
        return replace(self, **{name: getattr(self, name)[kept] for name in ARRAYS})

    def columns(self) -> dict[str, NDArray[Any]]:
        """The table that every output holds, rounded far below a pixel."""
        length, width, bearing = self.measures.round(2).T
        rotated = zip(CORNER_COLUMNS, self.outlines.reshape(-1, 8).round(2).T, strict=True)
        return {
            "image": np.full(len(self), self.image, object),
            "class": np.array(self.class_names, object)[self.classes],
            "score": self.scores.round(6),
            **dict(zip(("x_min", "y_min", "x_max", "y_max"), self.boxes.round(2).T, strict=True)),
            **dict(zip(("lon", "lat"), self.lonlat.round(9).T, strict=True)),
            "length_m": length,
            "width_m": width,
            "bearing_deg": bearing % 180,
            **dict(rotated if self.oriented else ()),
        }

    def polygons(self) -> NDArray[Any]:
        """Shapely polygons in longitude and latitude; None without a georeference."""
        if np.isnan(self.corners).any():
            return shapely.empty(len(self))
        return lonlat_polygons(self.corners.round(9))

    def to_geodataframe(self) -> "geopandas.GeoDataFrame":
        try:
            import geopandas
        except ImportError as error:
            raise FDNetError("This needs GeoPandas: pip install 'fdnet-d2[geopandas]'") from error
        return geopandas.GeoDataFrame(self.columns(), geometry=self.polygons(), crs=LONLAT)


def scene_name(scene: SceneInput) -> str:
    return "array" if isinstance(scene, np.ndarray) else str(scene)


def locate(found: Detections, georeference: Georeference | None) -> dict[str, NDArray[Any]]:
    """The arrays of `Ships`, by name."""
    plain = corners(found.boxes)
    outlines = plain if found.rotated is None else found.rotated.astype(np.float64)
    points = np.concatenate([plain.mean(axis=1, keepdims=True), outlines], axis=1)
    degrees = georeference.lonlat(points) if georeference else np.full_like(points, np.nan)
    measures = np.full((len(found), 3), np.nan)
    if georeference and found.rotated is not None and len(found):
        measures = georeference.measure(outlines)
    return {
        "boxes": found.boxes,
        "scores": found.scores,
        "classes": found.classes,
        "lonlat": degrees[:, 0],
        "measures": measures,
        "outlines": outlines,
        "corners": degrees[:, 1:],
    }

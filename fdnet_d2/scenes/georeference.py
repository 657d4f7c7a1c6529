"""From scene pixels to longitude and latitude."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyproj
import rasterio
import shapely
from numpy.typing import ArrayLike, NDArray
from rasterio.control import GroundControlPoint
from rasterio.transform import AffineTransformer, GCPTransformer, RPCTransformer

from fdnet_d2.errors import FDNetError, unreadable

LONLAT = "EPSG:4326"
ELLIPSOID = pyproj.Geod(ellps="WGS84")
# A radar product's grid of control points is followed by a spline: one polynomial would miss by
# hundreds of metres. Other points were picked by hand, and their errors are better averaged.
GRID_POINTS = range(25, 2000)
Points = NDArray[np.float64]

logger = logging.getLogger(__name__)


class Georeference:
    def __init__(self, name: str, crs: Any, make_transformer: Callable[[], Any]) -> None:
        self._name = name
        self._make_transformer = make_transformer
        self._to_lonlat = pyproj.Transformer.from_crs(crs, LONLAT, always_xy=True)

    def lonlat(self, pixels: ArrayLike) -> Points:
        """(..., 2) x and y, with (0, 0) at the scene's corner, as degrees on WGS 84."""
        points = np.asarray(pixels, float)
        if not points.size:
            return points
        columns, rows = points.reshape(-1, 2).T
        try:
            with rasterio.Env(), self._make_transformer() as transformer:
                x, y = transformer.xy(rows, columns, offset="ul")
        except Exception as error:  # GDAL's own errors have no public base
            raise FDNetError(
                f"The georeference of {self._name} cannot be used: {error}. Georeference it again."
            ) from error
        lon, lat = self._to_lonlat.transform(x, y)
        if not (np.isfinite(lon).all() and (np.abs(lat) <= 90.001).all()):
            raise FDNetError(
                f"{self._name} lies off the Earth in its own coordinate system. "
                "Set the right one, for example with gdal_edit -a_srs."
            )
        return np.stack([_wrap(lon), lat], axis=-1).reshape(points.shape)

    def pixel_size(self, x: float, y: float) -> Points:
        """A pixel's width and height at one place, in metres on the ellipsoid."""
        starts, ends = self.lonlat([[(x, y), (x, y)], [(x + 1, y), (x, y + 1)]])
        return ELLIPSOID.inv(*starts.T, *ends.T)[2]

    def measure(self, outlines: Points) -> Points:
        """(N, 4, 2) corners in pixels to (N, 3): length and beam in metres, and the bearing.

        Where pixels are not square a rectangle is slanted on the ground, so the beam is taken
        at right angles to the length.
        """
        centres = outlines.mean(axis=1, keepdims=True)
        side_middles = (outlines[:, :2] + outlines[:, 1:3]) / 2
        starts = self.lonlat(centres).repeat(2, axis=1).reshape(-1, 2)
        azimuths, _, metres = ELLIPSOID.inv(*starts.T, *self.lonlat(side_middles).reshape(-1, 2).T)
        azimuths, axes = azimuths.reshape(-1, 2), 2 * metres.reshape(-1, 2)
        slant = np.abs(np.sin(np.radians(azimuths[:, 0] - azimuths[:, 1])))
        bearing = np.choose(axes.argmax(axis=1), azimuths.T) % 180
        return np.column_stack([axes.max(axis=1), axes.min(axis=1) * slant, bearing])


def read_georeference(dataset: rasterio.DatasetReader | None) -> Georeference | None:
    """From a transform, control points or RPCs, in GDAL's order. None for a plain picture."""
    if dataset is None:
        return None
    transform, (points, points_crs) = dataset.transform, dataset.gcps
    try:
        if dataset.crs and not transform.is_identity:
            return Georeference(dataset.name, dataset.crs, lambda: AffineTransformer(transform))
        if points and points_crs:
            points = _across_antimeridian(points) if points_crs.is_geographic else points
            make = partial(GCPTransformer, points, tps=_form_a_grid(points))
            return Georeference(dataset.name, points_crs, make)
    except pyproj.exceptions.ProjError:
        logger.warning("%s has a coordinate system that is not tied to the Earth.", dataset.name)
        return None
    try:
        rpcs = dataset.rpcs
    except (KeyError, ValueError, IndexError) as error:
        raise unreadable(dataset.name, f"its RPCs are incomplete ({error})") from error
    return Georeference(dataset.name, LONLAT, lambda: RPCTransformer(rpcs)) if rpcs else None


def _form_a_grid(points: list[GroundControlPoint]) -> bool:
    places = {(point.row, point.col) for point in points}
    rows, columns = (len(set(values)) for values in zip(*places, strict=True))
    is_full = len(points) == len(places) and rows * columns <= 2 * len(places)
    return is_full and len(points) in GRID_POINTS


def _across_antimeridian(points: list[GroundControlPoint]) -> list[GroundControlPoint]:
    """Longitudes of 179 and -179 become 179 and 181, so that a curve can follow them."""
    lon = np.array([point.x for point in points])
    if np.ptp(lon) > 180 and np.ptp(lon % 360) < 180:
        return [GroundControlPoint(p.row, p.col, p.x % 360, p.y, p.z) for p in points]
    return points


def _wrap(lon: Points) -> Points:
    return np.where(np.abs(lon) > 180, (lon + 180) % 360 - 180, lon)


def lonlat_polygons(rings: Points) -> NDArray[Any]:
    """(N, corners, 2) rings as RFC 7946 wants them: anticlockwise, cut at the antimeridian."""
    crossing = np.ptp(rings[..., 0], axis=1) > 180
    polygons = shapely.polygons(rings)
    for row in np.flatnonzero(crossing):
        whole = shapely.make_valid(
            shapely.polygons(np.c_[rings[row, :, 0] % 360, rings[row, :, 1]])
        )
        east = shapely.clip_by_rect(whole, 0, -90, 180, 90)
        west = shapely.transform(shapely.clip_by_rect(whole, 180, -90, 360, 90), _minus_a_turn)
        polygons[row] = shapely.multipolygons(shapely.get_parts([east, west]))
    return shapely.orient_polygons(polygons)


def _minus_a_turn(points: Points) -> Points:
    return points - (360, 0)

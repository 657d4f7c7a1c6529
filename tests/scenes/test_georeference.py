import shutil
import subprocess

import numpy as np
import pytest
import shapely
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

from fdnet_d2 import Detector, FDNetError
from tests.rasters.geotiffs import write_raster
from tests.scenes.fakes import BlobDetector, in_order, sea_with

BOXES = [(10, 20, 40, 30), (90, 100, 150, 112), (170, 150, 180, 190)]


def control_points(west):
    """A slightly bent grid in degrees, as Sentinel-1 has."""
    return [
        GroundControlPoint(
            row,
            col,
            (west + col * 1e-4 + row * 2e-5 + 180) % 360 - 180,
            60 - row * 1e-4 + col**2 * 3e-8,
        )
        for row in range(0, 201, 50)
        for col in range(0, 201, 50)
    ]


def polynomial(*first):
    return [*first] + [0] * (20 - len(first))


RPCS = RPC(
    height_off=0,
    height_scale=100,
    lat_off=52,
    lat_scale=0.01,
    long_off=4,
    long_scale=0.01,
    line_off=100,
    line_scale=100,
    samp_off=100,
    samp_scale=100,
    line_num_coeff=polynomial(0, 0.1, -1),
    line_den_coeff=polynomial(1),
    samp_num_coeff=polynomial(0, 1, 0.1),
    samp_den_coeff=polynomial(1),
)
PLACES = {
    "utm": {"crs": "EPSG:32631", "transform": Affine(0.5, 0, 590e3, 0, -0.5, 5750e3)},
    "feet": {"crs": "EPSG:2263", "transform": Affine(2, 0, 980e3, 0, -2, 190e3)},
    "degrees": {"crs": "EPSG:4326", "transform": Affine(1e-5, 0, -70, 0, -1e-5, -33)},
    "mercator": {"crs": "EPSG:3857", "transform": Affine(1, 0, 1e6, 0, -1, 8e6)},
    "polar": {"crs": "EPSG:3413", "transform": Affine(10, 0, 1e6, 0, -10, -1e6)},
    "rotated": {"crs": "EPSG:32631", "transform": Affine(0.8, 0.6, 590e3, 0.6, -0.8, 5750e3)},
    "south up": {"crs": "EPSG:32631", "transform": Affine(1, 0, 590e3, 0, 1, 5750e3)},
    "control points": {"crs": "EPSG:4326", "gcps": control_points(4)},
    "rpcs": {"rpcs": RPCS},
    "180 in utm": {"crs": "EPSG:32660", "transform": Affine(1, 0, 833_860, 0, -1, 1000)},
    "180 in degrees": {"crs": "EPSG:4326", "transform": Affine(1e-5, 0, 179.9988, 0, -1e-5, 9)},
    "180 by control points": {"crs": "EPSG:4326", "gcps": control_points(179.986)},
}


def detect(tmp_path, place, **options):
    path = write_raster(tmp_path / "scene.tif", sea_with(BOXES, 200, 200), **place)
    return Detector(BlobDetector()).detect(path, **options)


@pytest.mark.skipif(not shutil.which("gdaltransform"), reason="GDAL's programs are not installed")
@pytest.mark.parametrize("place", PLACES)
def test_positions_agree_with_gdal_to_a_tenth_of_a_pixel(tmp_path, place):
    ships = detect(tmp_path, PLACES[place])
    centres = (ships.boxes[:, :2] + ships.boxes[:, 2:]) / 2
    pixels = np.r_[centres, ships.boxes[:, :2], centres[:1] + 0.07]
    reference = ships.image
    if place == "180 by control points":
        # Older GDAL cannot follow points across 180 degrees: ask it about the same scene at 4.
        reference = write_raster(
            tmp_path / "4.tif", sea_with([], 200, 200), **PLACES["control points"]
        )
    method = ["-tps"] if "gcps" in PLACES[place] else []
    answer = subprocess.run(
        ["gdaltransform", *method, "-t_srs", "EPSG:4326", "-output_xy", reference],
        input="".join(f"{x} {y}\n" for x, y in pixels),
        capture_output=True,
        text=True,
        check=True,
    )
    expected = np.array(answer.stdout.split(), float).reshape(-1, 2)
    expected[:, 0] += 0 if reference == ships.image else 179.986 - 4
    error = (np.r_[ships.lonlat, ships.corners[:, 0]] - expected[:-1] + 180) % 360 - 180
    assert np.abs(error).max() < np.linalg.norm(expected[-1] - expected[0])
    assert np.abs(ships.corners).max() <= 180


@pytest.mark.parametrize("place", PLACES)
def test_outlines_are_anticlockwise_and_cut_at_the_antimeridian(tmp_path, place):
    parts = shapely.get_parts(detect(tmp_path, PLACES[place]).polygons())
    assert len(parts) == (4 if place.startswith("180") else 3)
    assert shapely.is_valid(parts).all()
    assert shapely.is_ccw(shapely.get_exterior_ring(parts)).all()
    assert shapely.length(parts).max() < 0.2


@pytest.mark.parametrize(
    "place",
    [
        {},
        {"crs": "EPSG:4326"},
        {"transform": Affine(2, 0, 10, 0, -2, 50)},
        {"crs": 'LOCAL_CS["yard",UNIT["metre",1]]', "transform": Affine(2, 0, 10, 0, -2, 50)},
    ],
)
def test_pixels_are_never_passed_off_as_degrees(tmp_path, place):
    ships = detect(tmp_path, place)
    assert np.array_equal(in_order(ships.boxes), in_order(BOXES))
    assert np.isnan(ships.lonlat).all()
    assert ships.polygons().tolist() == [None] * 3


def test_metres_labelled_as_degrees_are_refused(tmp_path):
    with pytest.raises(FDNetError, match=r"scene\.tif lies off the Earth"):
        detect(tmp_path, {**PLACES["utm"], "crs": "EPSG:4326"})


@pytest.mark.parametrize(
    ("place", "gsd", "shape"),
    [
        ("utm", 1.0, (100, 100)),
        ("utm", 0.25, (400, 400)),
        ("feet", 1.0, (122, 122)),
        ("degrees", 1.0, (222, 187)),
        ("mercator", 1.0, (106, 106)),
    ],
)
def test_gsd_is_metres_on_the_ground_and_boxes_stay_in_scene_pixels(tmp_path, place, gsd, shape):
    path = write_raster(tmp_path / "scene.tif", sea_with(BOXES, 200, 200), **PLACES[place])
    whole, tiled = BlobDetector(tile=512), BlobDetector(tile=64)
    for ships in (Detector(model).detect(path, gsd=gsd) for model in (whole, tiled)):
        assert np.abs(in_order(ships.boxes) - in_order(BOXES)).max() < 1.5
    assert whole.shapes == [shape]


def test_a_gsd_that_cannot_apply_is_refused(tmp_path):
    with pytest.raises(FDNetError, match="no georeference, so --gsd"):
        detect(tmp_path, {}, gsd=1)
    with pytest.raises(FDNetError, match="too coarse"):
        detect(tmp_path, PLACES["polar"], gsd=0.01)


def test_a_grid_of_control_points_is_followed_where_no_polynomial_can(tmp_path):
    def place(x, y):
        return 4 + x * 1e-4, 60 - y * 1e-4 + 1e-3 * np.sin(x / 20)

    steps = range(0, 201, 20)
    points = [GroundControlPoint(y, x, *place(x, y)) for y in steps for x in steps]
    ships = detect(tmp_path, {"crs": "EPSG:4326", "gcps": points})
    expected = np.transpose(place(*(ships.boxes[:, :2] + ships.boxes[:, 2:]).T / 2))
    assert np.abs(ships.lonlat - expected).max() < 5e-5


def test_the_errors_of_scattered_control_points_are_averaged(tmp_path):
    centre = np.add(BOXES[0][:2], BOXES[0][2:]) / 2
    pixels = np.vstack([centre, np.random.default_rng(0).uniform(0, 200, (60, 2))])
    points = [GroundControlPoint(y, x, 4 + x * 1e-4, 60 - y * 1e-4) for x, y in pixels]
    right = points[0].x
    points[0].x += 1e-3
    ships = detect(tmp_path, {"crs": "EPSG:4326", "gcps": points})
    assert ships.lonlat[ships.boxes[:, 0].argmin(), 0] == pytest.approx(right, abs=3e-4)

import csv
import json
import zipfile

import cv2
import numpy as np
import pyproj
import pytest
import shapely
from rasterio import Affine

from fdnet_d2 import Detector, FDNetError
from fdnet_d2.geometry.boxes import bounds
from fdnet_d2.geometry.overlaps import rotated_iou, rotated_nms
from fdnet_d2.geometry.rotated import rotated_corners, smallest_rectangles
from fdnet_d2.rasters import tile_grid
from fdnet_d2.scenes.merge import merge_tiles
from fdnet_d2.scenes.tile_detector import Detections, ModelDescription
from fdnet_d2.scenes.writers import write_ships
from tests.rasters.geotiffs import UTM, write_raster
from tests.scenes.fakes import SEA, BlobDetector

NMS = 0.3
GEOD = pyproj.Geod(ellps="WGS84")
LON, LAT = 5.9, 62.0


def as_detections(point_sets):
    rotated = smallest_rectangles(point_sets)
    boxes = np.reshape([bounds(points) for points in point_sets], (-1, 4))
    scores, classes = np.ones(len(boxes)), np.zeros(len(boxes), np.int64)
    found = Detections(boxes, scores, classes, rotated_corners(rotated))
    return found[rotated_nms(rotated, scores, classes, NMS)]


class HullDetector:
    def __init__(self, classes=("ship",), tile=1024):
        self.description = ModelDescription(classes, 0.5, tile=tile, rotated_nms=NMS)

    def __call__(self, tile, threshold):
        bright = (tile[..., 0] > 150).astype(np.uint8)
        shapes, _ = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return as_detections([shape[:, 0] + 0.5 for shape in shapes])


def sea_with_hull(outline, side=700):
    picture = np.full((side, side), SEA, np.uint8)
    return cv2.fillConvexPoly(picture, np.rint((outline - 0.5) * 16).astype(np.int32), 255, 8, 4)


@pytest.mark.parametrize(("tile", "overlap"), [(1024, 128), (512, 128), (333, 77), (256, 32)])
@pytest.mark.parametrize("offset", [(0, 0), (37, 101), (250, 13)])
def test_531_rotated_boxes_pass_suppression_tiling_and_merging(marina, tile, overlap, offset):
    true = smallest_rectangles(shapely.get_coordinates(marina).reshape(531, 5, 2) + offset)
    hulls = shapely.polygons(rotated_corners(true))
    width, height = shapely.total_bounds(hulls)[2:].astype(int) + 5
    sightings = []
    for window in tile_grid(height, width, tile, overlap):
        parts = shapely.clip_by_rect(hulls, *window[:2], *np.add(window[:2], window[2:]))
        points = [shapely.get_coordinates(part) for part in parts[shapely.area(parts) > 0]]
        sightings.append((window, as_detections(points)))
    merged = smallest_rectangles(merge_tiles(sightings, overlap).rotated)
    nearest = np.linalg.norm(true[:, None, :2] - merged[:, :2], axis=2).argmin(axis=1)
    assert len(merged) == len(set(nearest)) == 531
    assert rotated_iou(true, merged[nearest]).min() > (0.99 if overlap > 100 else 0.7)


@pytest.mark.parametrize("degrees", [0, 20, 45, -70, 90])
def test_a_ship_longer_than_a_tile_is_one_rotated_box(degrees):
    true = np.array([[350.0, 350, 560, 60, degrees]])
    ships = Detector(HullDetector(tile=256)).detect(sea_with_hull(rotated_corners(true)[0]))
    assert rotated_iou(smallest_rectangles(ships.outlines), true) == pytest.approx([1], abs=0.1)


@pytest.mark.parametrize("bearing", [0.5, 30, 90, 135])
@pytest.mark.parametrize("gsd", [None, 0.8])
@pytest.mark.parametrize(
    ("crs", "pixel"),
    [
        ("EPSG:32631", Affine.scale(0.5, -0.5)),  # grid north is 2.6 degrees off true north here
        ("EPSG:32631", Affine.scale(0.5, -0.8)),
        ("EPSG:32631", Affine.rotation(25) * Affine.scale(0.5, 0.5)),
        ("EPSG:3857", Affine.scale(1, -1)),
        ("EPSG:4326", Affine.scale(8e-6, -8e-6)),
    ],
    ids=["utm", "oblong pixels", "turned and mirrored", "web Mercator", "degrees"],
)
def test_length_beam_and_bearing_are_those_on_the_ground(tmp_path, crs, pixel, gsd, bearing):
    to_map = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform
    transform = Affine.translation(*to_map(LON, LAT)) * pixel * Affine.translation(-350, -350)
    # A hull of 200 x 30 m, pointed at both ends, as (ahead, to starboard).
    hull = np.array([(100, 0), (70, 15), (-70, 15), (-100, 0), (-70, -15), (70, -15)])
    azimuths = bearing + np.degrees(np.arctan2(hull[:, 1], hull[:, 0]))
    lon, lat, _ = GEOD.fwd([LON] * 6, [LAT] * 6, azimuths, np.hypot(*hull.T))
    picture = sea_with_hull(np.column_stack(~transform * to_map(np.array(lon), np.array(lat))))
    path = write_raster(tmp_path / "scene.tif", picture, crs=crs, transform=transform)
    ((length, beam, found),) = Detector(HullDetector()).detect(path, gsd=gsd).measures
    assert (length, beam) == pytest.approx((200, 30), abs=2.5)  # a pointed bow loses a pixel or two
    assert abs((found - bearing + 90) % 180 - 90) < 0.7


@pytest.fixture
def scene(tmp_path):
    outline = rotated_corners(np.array([100.0, 100, 120, 20, 30]))
    return write_raster(tmp_path / "P 1.tif", sea_with_hull(outline, 200), **UTM)


def test_maps_and_tables_carry_the_outline_and_a_plain_model_leaves_measures_empty(scene):
    def written(model, name):
        Detector(model).detect_to_file(scene, scene.with_name(name))
        return scene.with_name(name).read_text()

    (row,) = csv.DictReader(written(HullDetector(), "ships.csv").splitlines())
    (feature,) = json.loads(written(HullDetector(), "ships.geojson"))["features"]
    (result,) = json.loads(written(HullDetector(), "ships.json"))
    assert float(row["length_m"]) == feature["properties"]["length_m"] == pytest.approx(240, abs=3)
    area, _ = GEOD.geometry_area_perimeter(shapely.geometry.shape(feature["geometry"]))
    assert area == pytest.approx(240 * 40, rel=0.06)
    assert result["segmentation"] == [[float(row[a + n]) for n in "1234" for a in "xy"]]
    (row,) = csv.DictReader(written(BlobDetector(), "plain.csv").splitlines())
    assert [row[name] for name in list(row)[9:]] == ["", "", ""]


def test_dota_task_1_files(scene, tmp_path):
    ships = Detector(HullDetector(("ship", "../small craft"))).detect(scene)
    write_ships(ships, tmp_path / "task1.zip")
    with zipfile.ZipFile(tmp_path / "task1.zip") as archive:
        assert archive.namelist() == ["Task1_ship.txt", "Task1_..-small-craft.txt"]
        text = archive.read("Task1_ship.txt").decode()
    name, *numbers = text.split()
    assert name == "P-1"
    assert np.array(numbers, float) == pytest.approx([1, *ships.outlines.flat], abs=0.01)
    with pytest.raises(FDNetError, match="one class"):
        write_ships(ships, tmp_path / "Task1_ship.txt")
    Detector(HullDetector()).detect_to_file(scene, tmp_path / "Task1_ship.txt")
    assert (tmp_path / "Task1_ship.txt").read_text() == text
    with pytest.raises(FDNetError, match="could not tell"):
        Detector(HullDetector()).detect_to_file([scene, "other/P 1.png"], tmp_path / "task1.zip")


@pytest.mark.parametrize(("metres", "count"), [(230, 1), (250, 0)])
def test_ships_under_the_least_length_are_left_out(scene, metres, count):
    detector, output = Detector(HullDetector()), scene.with_name("ships.csv")
    assert len(detector.detect(scene, min_length=metres)) == count
    detector.detect_to_file(scene, output, min_length=metres)
    assert len(output.read_text().splitlines()) == 1 + count


def test_a_least_length_that_cannot_be_measured_is_refused(scene):
    with pytest.raises(FDNetError, match="needs a model that measures"):
        Detector(BlobDetector()).detect_to_file(scene, scene.with_name("a.csv"), min_length=50)
    with pytest.raises(FDNetError, match="no georeference, so --min-length"):
        Detector(HullDetector()).detect(np.zeros((64, 64), np.uint8), min_length=50)

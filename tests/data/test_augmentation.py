from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
import torch
from detectron2.structures import BoxMode
from hypothesis import given
from hypothesis import strategies as st

from fdnet_d2.data import mapper as mapper_module
from fdnet_d2.data.crop_mosaic import CropMosaic
from fdnet_d2.data.jitter import LargeScaleJitter
from fdnet_d2.data.loader import TrainLoader
from fdnet_d2.data.mapper import FDNetMapper
from fdnet_d2.data.sample import FILL, Source, any_rotation, cut
from fdnet_d2.data.sensors import as_another_sensor
from fdnet_d2.errors import FDNetError
from fdnet_d2.geometry.boxes import bounds, corners
from fdnet_d2.geometry.rotated import rotated_corners

seeds = st.integers(0, 10**6)


def red_ship(box, height=150, width=200, polygon=False, difficult=False):
    image, boxes = np.zeros((height, width, 3), np.uint8), np.array([box], float)
    image[box[1] : box[3], box[0] : box[2], 0] = 200
    return Source(
        height, width, lambda x, y, w, h: image[y : y + h, x : x + w],
        boxes, np.array([0]), np.array([difficult]), corners(boxes) if polygon else None,
    )  # fmt: skip


def assert_boxes_fit_the_red(sample, tolerance):
    red = sample.image[..., 0].astype(int) - sample.image[..., 1] > 60
    for x0, y0, x1, y1 in sample.boxes:
        left, top = int(max(x0 - tolerance, 0)), int(max(y0 - tolerance, 0))
        near = red[top : int(y1 + tolerance) + 1, left : int(x1 + tolerance) + 1]
        x, y, w, h = cv2.boundingRect(near.astype(np.uint8))
        found = np.array([x, y, x + w, y + h]) + np.array([left, top, left, top])
        assert np.abs(found - [x0, y0, x1, y1]).max() <= tolerance + 1
    for x0, y0, x1, y1 in sample.boxes.round().astype(int):
        red[max(y0 - 1, 0) : y1 + 1, max(x0 - 1, 0) : x1 + 1] = False
    assert not red.any()


@given(seeds, st.booleans())
def test_mosaic_holds_four_whole_ships_at_their_own_size(seed, polygon):
    rng = np.random.default_rng(seed)
    places = rng.integers(0, [170, 134], (4, 2))
    sources = [red_ship([x, y, x + 30, y + 16], polygon=polygon) for x, y in places]
    sample = CropMosaic(160)(sources, rng)
    assert sample.ignored.tolist() == [False] * 4
    assert_boxes_fit_the_red(sample, 1)
    areas = (sample.boxes[:, 2:] - sample.boxes[:, :2]).prod(axis=1)
    assert (areas > 481).any() if polygon else areas == pytest.approx(480)


@given(seeds)
def test_jitter_moves_labels_with_pixels(seed):
    sample = LargeScaleJitter(420)(red_ship([60, 40, 140, 90]), np.random.default_rng(seed))
    assert sample.image.shape == (420, 420, 3)
    assert_boxes_fit_the_red(sample, 1)
    width, height = sample.boxes[0, 2:] - sample.boxes[0, :2]
    assert 0.1 <= width / 80 == pytest.approx(height / 50)


@given(seeds)
def test_without_jitter_pixels_are_only_flipped_and_padded(seed):
    source = red_ship([10, 20, 50, 30], 64, 80)
    sample = LargeScaleJitter(80, (1, 1))(source, np.random.default_rng(seed))
    kept, original = (
        sample.image[(sample.image != FILL).any(axis=(1, 2))],
        source.read(0, 0, 80, 64),
    )
    assert np.array_equal(kept, original if sample.boxes[0, 0] == 10 else original[:, ::-1])


@pytest.mark.parametrize(
    ("left", "difficult", "boxes", "ignored"),
    [
        (20, False, [[0, 10, 30, 20]], [False]),
        (40, False, [[0, 10, 10, 20]], [True]),
        (0, True, [[10, 10, 50, 20]], [True]),
        (50, False, [], []),
    ],
)
def test_mostly_cut_and_difficult_ships_are_ignored(left, difficult, boxes, ignored):
    source = red_ship([10, 10, 50, 20], difficult=difficult)
    sample = cut(source, np.eye(2), np.array([left, 0.0]), (64, 64))
    assert (sample.boxes.tolist(), sample.ignored.tolist()) == (boxes, ignored)


@pytest.fixture
def mapper(tmp_path):
    records = []
    for index in range(6):
        path = tmp_path / f"{index}.png"
        cv2.imwrite(str(path), np.random.default_rng(index).integers(0, 255, (70, 90, 3), np.uint8))
        label = {"bbox": [9, 9, 20, 12], "bbox_mode": BoxMode.XYWH_ABS, "category_id": index}
        size = {"height": 70, "width": 90}
        records.append({"file_name": str(path), **size, "annotations": [label] * index})
    return FDNetMapper(records=records, mosaic=CropMosaic(96), jitter=LargeScaleJitter(96, (1, 1)))


def test_an_epoch_shows_each_image_once_background_too(mapper):
    mapper.mosaic_probability = 0
    loader = TrainLoader(mapper, batch_size=2, seed=0)
    counts = [len(loader.sample(number).boxes) for number in range(12)]
    assert sorted(counts[:6]) == sorted(counts[6:]) == list(range(6))
    assert counts[:6] != counts[6:]


def test_windows_of_large_images_equal_crops_of_whole_ones(mapper, monkeypatch):
    loader = TrainLoader(mapper, batch_size=6, seed=0)
    whole = loader[0]
    monkeypatch.setattr(mapper_module, "WHOLE_IMAGE_PIXELS", 0)
    assert torch.equal(whole[0], loader[0][0])


def test_an_image_of_another_size_than_its_labels_is_refused(mapper):
    with pytest.raises(FDNetError, match=r"0\.png is 90 x 70 px, but its labels are for 90 x 71"):
        mapper(mapper.records[0] | {"height": 71})


@given(seeds, st.floats(-90, 90), st.booleans())
def test_flips_and_turns_move_rotated_labels_with_pixels(seed, degrees, in_mosaic):
    outline = rotated_corners(np.array([[100.0, 75, 40, 12, degrees]]))
    image = np.zeros((150, 200, 3), np.uint8)
    centres = np.mgrid[:150, :200][::-1] + 0.5
    image[shapely.contains_xy(shapely.Polygon(outline[0]), *centres), 0] = 200
    source = Source(
        150, 200, lambda x, y, w, h: image[y : y + h, x : x + w],
        bounds(outline), np.array([0]), np.array([False]), outline, oriented=True,
    )  # fmt: skip
    rng = np.random.default_rng(seed)
    if in_mosaic:
        sample = CropMosaic(200)([source] * 4, rng)
    else:
        sample = LargeScaleJitter(320, (0.8, 1.2), rotate=True)(source, rng)
    red = sample.image[..., 0].astype(int) - sample.image[..., 1] > 90
    ships = shapely.multipolygons(shapely.polygons(rotated_corners(sample.rotated)))
    labelled = shapely.contains_xy(ships, *(np.mgrid[: len(red), : len(red)][::-1] + 0.5))
    assert (red & labelled).sum() / (red | labelled).sum() > 0.85


def test_an_oriented_model_refuses_plain_labels(mapper):
    with pytest.raises(FDNetError, match="needs rotated boxes or polygons"):
        FDNetMapper(
            records=mapper.records, mosaic=mapper.mosaic, jitter=mapper.jitter, oriented=True
        )


@given(st.integers(0, 1000))
def test_another_sensor_shows_the_ship_where_it_was(seed):
    image = np.full((48, 48, 3), (20, 50, 70), np.uint8)
    image[16:32, 8:40] = 200
    changed = as_another_sensor(image, np.random.default_rng(seed)).mean(axis=2)
    rows, columns = np.nonzero(changed > (changed[0].mean() + changed[24, 12:36].mean()) / 2)
    assert [columns.min(), rows.min(), columns.max(), rows.max()] == [8, 16, 39, 31]


@given(seeds)
def test_a_turned_box_keeps_the_room_that_its_label_leaves_around_the_polygon(seed):
    tight = red_ship([60, 40, 140, 90], polygon=True)
    roomy = replace(tight, boxes=tight.boxes + np.array([-1, -1, 1, 1]))
    turn = 1.5 * any_rotation(np.random.default_rng(seed))
    boxes = [cut(x, turn, np.array([-400, -400]), (800, 800)).boxes for x in (tight, roomy)]
    assert boxes[1] - boxes[0] == pytest.approx(np.array([[-1.5, -1.5, 1.5, 1.5]]))

import numpy as np
import pytest

from fdnet_d2 import Detector
from fdnet_d2.scenes.blanks import SCORE_AT_AN_EDGE
from tests.scenes.fakes import SEA, BlobDetector, sea_with

SHIP, AT_THE_EDGE = [20, 20, 60, 30], [110, 60, 150, 70]


def with_margin(kind):
    picture = sea_with([SHIP, AT_THE_EDGE], 100, 512)
    margin = np.broadcast_to(np.arange(512) >= 150, picture.shape)
    if kind == "masked":
        return np.ma.array(picture, mask=margin)
    return np.where(margin, kind, picture).astype(np.uint8)


@pytest.mark.parametrize("kind", ["masked", 0, 255])
def test_blank_tiles_are_skipped(kind):
    model = BlobDetector(tile=128)
    Detector(model).detect(with_margin(kind))
    assert len(model.shapes) == 2


@pytest.mark.parametrize("kind", ["masked", 0])
def test_a_ship_that_touches_a_blank_is_doubted_but_kept(kind):
    ships = Detector(BlobDetector(tile=512)).detect(with_margin(kind))
    assert ships.boxes.tolist() == [SHIP, AT_THE_EDGE]
    assert ships.scores.tolist() == [1, SCORE_AT_AN_EDGE]


def test_a_white_hull_at_the_border_is_no_margin():
    ships = Detector(BlobDetector()).detect(sea_with([(0, 0, 90, 30)], 100, 100))
    assert ships.scores.tolist() == [1]


def test_a_pure_black_sea_is_no_margin():
    picture = sea_with([SHIP], 100, 200)
    picture[:, :150][picture[:, :150] == SEA] = 0
    assert Detector(BlobDetector(tile=512)).detect(picture).scores.tolist() == [1]


def test_single_pixels_of_nodata_hide_no_ship():
    picture = np.ma.array(sea_with([SHIP], 100, 200))
    picture[25, 40] = np.ma.masked
    assert Detector(BlobDetector(tile=512)).detect(picture).scores.tolist() == [1]


def test_an_untagged_margin_is_found_beside_tagged_nodata():
    picture = np.ma.array(with_margin(0))
    picture[80:, :30] = np.ma.masked
    assert Detector(BlobDetector(tile=512)).detect(picture).scores.tolist() == [1, SCORE_AT_AN_EDGE]

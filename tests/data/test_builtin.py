import json
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fdnet_d2.data.builtin import dior, dota, dota_tiling
from fdnet_d2.data.faults import Faults
from fdnet_d2.data.formats import dota as dota_format
from fdnet_d2.data.formats import voc
from fdnet_d2.data.labels import Label, Picture
from fdnet_d2.data.placing import usable_labels
from fdnet_d2.errors import FDNetError
from fdnet_d2.rasters import read_image
from tests.data.layouts import corners, write_dota


@pytest.fixture(scope="module")
def dior_labels(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dior")
    with tarfile.open(real_data / "dior_labels.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "DIOR"


def test_dior_has_the_papers_counts_and_the_official_ones(dior_labels):
    names = {
        split: {sheet.source.stem for sheet in dior.read_labels(dior_labels, split, Faults())}
        for split in ("paper_train", "paper_test", "train", "val", "test")
    }
    assert [len(part) for part in names.values()] == [2161, 541, 649, 653, 1404]
    official = names["train"] | names["val"] | names["test"]
    assert len(official) == 2706
    left_out = official - names["paper_train"] - names["paper_test"]
    assert left_out == {"04137", "07007", "15504", "16734"}


def test_dior_r_gives_rotated_boxes(dior_labels):
    sheet = voc.read(dior_labels / "Annotations/Oriented Bounding Boxes/04137.xml", Faults())
    assert (sheet.labels[0].line, sheet.labels[0].polygons) == (15, [corners((-1, 627, 561, 668))])
    sheets = dior.read_labels(dior_labels, "rotated_test", Faults())
    assert len(sheets) == 1404
    assert all(label.polygons for sheet in sheets for label in sheet.labels)


def test_dior_without_its_images_says_how_to_get_them(dior_labels):
    with pytest.raises(FDNetError, match=r"\.jpg .* is missing\. Download"):
        dior.load(dior_labels, "train", Faults())


def test_each_ship_of_real_dota_scenes_is_whole_in_a_tile(real_data, tmp_path):
    dota_tiling.prepare(real_data / "dota_sample", tmp_path / dota.TILES, tile=1000, overlap=200)
    tiles = [t for t in dota.load(tmp_path, "train", Faults()) if t.path.name.startswith("P0706")]
    pixels = read_image(real_data / "dota_sample/images/P0706.png")
    sheet = dota_format.read(real_data / "dota_sample/labelTxt/P0706.txt", Faults())
    ships = [s for s in usable_labels(sheet, *pixels.shape[:2], Faults()) if s.name == "ship"]
    seen = set()
    for tile in tiles:
        x1, y1, x2, y2 = map(int, tile.path.stem.split("_")[1:])
        assert np.array_equal(read_image(tile.path), pixels[y1:y2, x1:x2])
        boxes = np.array([label.box for label in tile.labels]) + np.array([x1, y1, x1, y1])
        seen |= {(*box.round(6), s.difficult) for box, s in zip(boxes, tile.labels, strict=True)}
    assert len(ships) == 531
    assert {(*np.round(ship.box, 6), ship.difficult) for ship in ships} <= seen


SPANS = st.tuples(st.integers(0, 299), st.integers(2, 200)).map(lambda s: (s[0], min(sum(s), 301)))


@given(st.lists(st.tuples(SPANS, SPANS), min_size=1, max_size=8))
def test_ships_of_any_length_are_whole_in_a_tile_and_cut_ones_are_difficult(spans):
    boxes = {(x1, y1, x2, y2) for (x1, x2), (y1, y2) in spans}
    scene = Picture(Path(), 301, 301, [Label(str(box), box, [corners(box)]) for box in boxes])
    whole = set()
    for window, labels in dota_tiling.plan_tiles(scene, tile=100, overlap=20):
        assert min(window[:2]) >= 0
        assert max(window.x + window.width, window.y + window.height) <= 301
        for label in labels:
            box = tuple(int(value) for value in np.add(label.box, window[:2] * 2))
            assert label.difficult == (str(box) != label.name)
            whole |= set() if label.difficult else {box}
    assert whole == boxes


def test_the_papers_split_keeps_a_scenes_tiles_together(tmp_path):
    root = write_dota(tmp_path, scenes=10, size=64)
    train, test = (dota.load(root, split, Faults()) for split in ("paper_train", "paper_test"))
    assert (len(train), len(test)) == (16, 4)
    assert not {tile.path.name[:5] for tile in train} & {tile.path.name[:5] for tile in test}


def test_tiles_are_never_overwritten_and_another_version_is_refused(tmp_path):
    root = write_dota(tmp_path, scenes=3)
    with pytest.raises(FDNetError, match="exists already"):
        dota_tiling.prepare(root)
    (root / dota.TILES / dota.MANIFEST).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(FDNetError, match=r"version 99.*upgrade"):
        dota.load(root, "train", Faults())


def test_a_failed_tiling_leaves_nothing_and_the_script_then_succeeds(tmp_path):
    root = write_dota(tmp_path, scenes=3, prepared=False)
    with pytest.raises(FDNetError, match="cannot overlap"):
        dota_tiling.prepare(root, tile=100, overlap=100)
    assert sorted(path.name for path in root.iterdir()) == ["train", "val"]
    script = Path(__file__).parents[2] / "datasets/prepare_dota.py"
    done = subprocess.run([sys.executable, script, root], capture_output=True, text=True)
    assert done.stdout.endswith("Wrote 1 train and 2 val tiles.\n"), done.stderr


def test_a_scene_that_was_not_unpacked_is_named(tmp_path):
    root = write_dota(tmp_path, scenes=3, prepared=False)
    (root / "val/images/P0002.png").unlink()
    with pytest.raises(FDNetError, match=r"P0002\.txt: has no image"):
        dota_tiling.prepare(root)

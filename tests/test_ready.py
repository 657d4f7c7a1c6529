import json
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from torchvision.ops import box_iou

from fdnet_d2 import Detector, FDNetError, ready
from fdnet_d2.data.folder import read_folder
from fdnet_d2.data.synthetic import harbour_scene
from fdnet_d2.engine.networks import load_model
from fdnet_d2.engine.predictor import TorchTileDetector
from fdnet_d2.engine.presets import folder_config
from fdnet_d2.engine.weights import read_weights
from fdnet_d2.rasters import read_image
from tests.conftest import ROOT
from tests.rasters.geotiffs import UTM, write_raster

HELD_OUT = {"optical": ("google_earth", "val"), "sar": ("ssdd", "test")}


def overlaps(first, second):
    return box_iou(*(torch.tensor(np.reshape(boxes, (-1, 4))).float() for boxes in (first, second)))


@pytest.mark.parametrize("name", ready.NAMES)
def test_a_model_is_small_and_holds_no_local_path(name):
    content = b"".join(ready.resolve(name, suffix).read_bytes() for suffix in (".onnx", ".pth"))
    assert len(content) < 40e6
    assert not any(folder in content for folder in (b"/tmp/", b"/home/", b"site-packages"))
    assert not re.search(r"\s/\w", read_weights(ready.resolve(name, ".pth"))["config"])


@pytest.mark.parametrize("name", ready.NAMES)
def test_a_model_finds_real_ships_as_its_trainable_weights_do(name, real_data, tmp_path):
    folder, split = HELD_OUT[name]
    cfg = folder_config(tmp_path, tmp_path, start_from=name, overrides=["MODEL.DEVICE", "cpu"])
    shipped = Detector(name).model
    trainable = TorchTileDetector(load_model(cfg, cfg.MODEL.WEIGHTS), shipped.description, "RGB")
    recalled, agreed = [], []
    for picture in read_folder(real_data / folder).splits[split][::12]:
        image, threshold = read_image(picture.path), shipped.description.threshold
        found, nearly = shipped(image, threshold), trainable(image, threshold / 2)
        recalled += (overlaps([x.box for x in picture.labels], found.boxes) > 0.5).any(1).tolist()
        agreed += (overlaps(found.boxes, nearly.boxes) > 0.8).any(1).tolist()
    assert np.mean(recalled) > 0.75
    assert np.mean(agreed) > 0.9


def test_the_default_finds_a_ship_at_a_real_quay_without_torch(real_data, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from fdnet_d2.cli import main; main()"
    command = ["detect", real_data / "geotiff/pan2.tif", "-o", tmp_path / "ships.geojson"]
    subprocess.run([sys.executable, "-c", code, *command], check=True)
    assert json.loads((tmp_path / "ships.geojson").read_text())["features"]


def test_the_default_is_sar_for_radar_and_a_mix_is_refused(tmp_path):
    picture = harbour_scene(0, 128, 128)[0][..., 0]
    radar, other = (write_raster(tmp_path / x, picture, **UTM) for x in ("a_VV.tif", "b.tif"))
    detector = Detector()
    assert [detector.detect(scene).oriented for scene in (radar, other)] == [True, False]
    assert detector.detect_to_file(radar, tmp_path / "ships.csv").model.sensor == "SAR"
    with pytest.raises(FDNetError, match=r"a_VV\.tif is radar, and .*b\.tif does not"):
        detector.detect_to_file(tmp_path, tmp_path / "ships.csv")
    assert len(Detector("sar").detect_to_file(tmp_path, tmp_path / "ships.csv").scenes) == 2


def test_decibels_are_radar_and_other_grey_scenes_get_a_hint(tmp_path, caplog):
    picture = harbour_scene(0, 128, 128)[0][..., 0] + np.float32(1)
    decibels = write_raster(tmp_path / "a.tif", 20 * np.log10(picture / 256), **UTM)
    assert Detector().detect(decibels).oriented
    assert not caplog.text
    assert not Detector().detect(write_raster(tmp_path / "b.tif", picture, **UTM)).oriented
    assert "b.tif is grey" in caplog.text
    Detector("optical").detect(decibels)
    assert "a.tif looks like radar" in caplog.text


def test_no_held_out_picture_is_in_the_optical_models_training_folder(real_data, tmp_path):
    code = "import sys, prepare_optical as p; p.MOORINGS = 3; p.prepare(*map(p.Path, sys.argv[1:]))"
    folders = real_data / "google_earth", real_data / "no_ships", tmp_path
    subprocess.run([sys.executable, "-c", code, *folders], cwd=ROOT / "datasets", check=True)
    train, val, test, empty = (
        {path.name.partition("-")[2] for path in (tmp_path / part / "images").iterdir()}
        for part in ("labelled/train", "labelled/val", "labelled/test", "empty")
    )
    assert (len(test), len(empty)) == (159, 80)
    assert not train & (val | test | empty)
    assert np.loadtxt(tmp_path / "labelled/train/labels/mooring0.txt", ndmin=2).max() <= 1

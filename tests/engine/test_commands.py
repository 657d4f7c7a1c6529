import json
import re
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from fdnet_d2 import Detector
from fdnet_d2.cli import app
from fdnet_d2.data.synthetic import harbour_scene
from fdnet_d2.engine import evaluate, exporting, training
from fdnet_d2.engine.comparison import compare
from fdnet_d2.engine.presets import folder_config
from fdnet_d2.engine.run import Run
from fdnet_d2.errors import FDNetError
from fdnet_d2.geometry.boxes import corners
from tests.engine.tiny import TINY


def fdnet(*arguments):
    result = CliRunner().invoke(app, [str(part) for part in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def write_yolo(folder, classes, size=96):
    """One-band 16-bit TIFFs, with no splits."""
    folder.mkdir()
    (folder / "classes.txt").write_text("\n".join(classes))
    for seed in range(5):
        image, _ = harbour_scene(seed, size, size)
        cv2.imwrite(str(folder / f"scene_{'abcde'[seed]}.tif"), image[..., 0].astype(np.uint16) * 8)
        rows = [f"{n} {0.3 + 0.3 * n} 0.5 0.2 0.3" for n in range(len(classes))]
        (folder / f"scene_{'abcde'[seed]}.txt").write_text("\n".join(rows))
    return folder


def test_fine_tune_on_other_classes_within_minutes_then_move_and_use_the_run(
    finished_run, tmp_path
):
    data, run = write_yolo(tmp_path / "data", ["tug", "barge"]), tmp_path / "run"
    output = fdnet("train", data, "-o", run, "--from", finished_run.folder, "--minutes", 0.01)
    assert "(SWA)" in output
    assert "0:00:00 left" in output
    assert list(run.glob("events.out.tfevents.*"))
    assert "Training from iteration 0" in (run / "log.txt").read_text()

    moved = run.rename(tmp_path / "moved")
    assert Run.open(moved).classes == ["tug", "barge"]
    assert Run.open(moved).cfg.MODEL.FPN.OUT_CHANNELS == 16
    assert "AP50" in fdnet("eval", moved)
    data.rename(tmp_path / "elsewhere")
    with pytest.raises(FDNetError, match=r"is gone\. Give DATA"):
        fdnet("eval", moved)
    assert "elsewhere-val" in fdnet("eval", moved, tmp_path / "elsewhere")
    (moved / "report.html").unlink()
    fdnet("report", moved)
    assert "barge" in (moved / "report.html").read_text()


def test_an_unsplit_foreign_folder_is_scored_whole_also_by_tiles(
    finished_run, tmp_path, monkeypatch
):
    run = shutil.copytree(finished_run.folder, tmp_path / "run")
    data, results = write_yolo(tmp_path / "other", ["ship"]), []
    for limit in (evaluate.WHOLE_IMAGE_PIXELS, 0):
        monkeypatch.setattr(evaluate, "WHOLE_IMAGE_PIXELS", limit)
        fdnet("eval", run, data)
        results.append(json.loads((run / "evaluation/other-all/results.json").read_text()))
    assert results[0]["images"] == 5
    assert results[0]["bbox_uncapped"] == results[1]["bbox_uncapped"]


@pytest.mark.parametrize("workers", ["0", "1"])
def test_an_image_that_breaks_during_training_is_named(
    workers, tiny_config, harbours, tmp_path, monkeypatch
):
    data = shutil.copytree(harbours, tmp_path / "data")
    broken = sorted((data / "train").iterdir())[0]
    monkeypatch.setattr(training.FDNetTrainer, "resume_or_load", lambda *_: broken.write_text("?"))
    with pytest.raises(FDNetError, match=broken.name) as caught:
        training.train(tiny_config(tmp_path / "run", "DATALOADER.NUM_WORKERS", workers, data=data))
    assert "Traceback" not in str(caught.value)


def test_a_refused_start_leaves_no_run_behind(harbours, tmp_path):
    with pytest.raises(FDNetError, match=r"no weights file .*absent\.pth"):
        fdnet("train", harbours, "-o", tmp_path / "run", *TINY, "MODEL.WEIGHTS", "absent.pth")
    assert not (tmp_path / "run").exists()


def test_env_names_the_libraries():
    assert "detectron2   0.6" in fdnet("env")


def test_help_imports_nothing_heavy():
    code = "import sys, fdnet_d2.cli; print({'torch', 'numpy', 'rasterio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_oriented_run_scores_reports_and_detects_rotated_boxes(
    builtin_data, tmp_path, monkeypatch
):
    monkeypatch.setattr(evaluate, "WHOLE_IMAGE_PIXELS", 0)  # by tiles, as a large image is
    low = ["MODEL.VFNET.SCORE_THRESH_TEST", "0.01", "SOLVER.OPTIMIZER", "muon"]
    options = {"epochs": 2, "oriented": True, "overrides": [*TINY, *low]}
    run = training.train(folder_config(builtin_data / "ssdd", tmp_path / "run", **options))
    assert "all, rotated" in (run.folder / "report.html").read_text()
    ships = Detector(run.folder).detect(builtin_data / "ssdd/test/000009.jpg", threshold=0.01)
    assert len(ships)
    assert not np.allclose(ships.outlines, corners(ships.boxes))


def test_scores_on_the_way_use_few_images_and_the_last_uses_all(tiny_config, tmp_path, no_report):
    run = training.train(tiny_config(tmp_path, "TEST.EVAL_IMAGES", "1"))
    counts = re.findall(r"Scoring (\d+) images", (run.folder / "log.txt").read_text())
    assert counts == ["1", "1", "1", "2"]


def test_compare_shows_what_differs_and_both_scores(finished_run, tiny_config, tmp_path, no_report):
    other = training.train(tiny_config(tmp_path, "MODEL.ABFI.ENABLED", "False"))
    settings, figures = compare([finished_run.folder, other.folder])
    assert settings == {"MODEL.ABFI.ENABLED": ["True", "False"]}
    results = json.loads((other.folder / "evaluation/val/results.json").read_text())
    assert figures["val AP50"][1] == f"{results['bbox_uncapped']['AP50']:.1f}"
    assert figures["steps"] == ["8", "8"]
    assert "False" in fdnet("compare", finished_run.folder, other.folder)


def test_int8_export_measures_the_training_samples_or_says_that_they_are_gone(
    finished_run, tmp_path, monkeypatch
):
    examples = []
    monkeypatch.setattr(exporting, "export_onnx", lambda *given: examples.extend(given[-1]))
    exporting.export_run(finished_run.folder, tmp_path / "model.onnx", int8=True)
    assert np.shape(examples) == (exporting.INT8_EXAMPLES, 64, 64, 3)
    run = Run.open(shutil.copytree(finished_run.folder, tmp_path / "run"))
    run.data = str(tmp_path / "absent")
    run.save()
    with pytest.raises(FDNetError, match="absent is gone"):
        fdnet("export", run.folder, "-o", tmp_path / "model.onnx", "--int8")

import shutil

import pytest
import torch

from fdnet_d2.engine.configs import load_config
from fdnet_d2.engine.fitting import fit_to_labels
from fdnet_d2.engine.launch import launch
from fdnet_d2.engine.networks import build_network
from fdnet_d2.engine.presets import folder_config
from fdnet_d2.engine.run import Run
from fdnet_d2.engine.weights import save_weights
from fdnet_d2.errors import FDNetError
from tests.engine.tiny import TINY
from tests.evaluation.cases import ship

CPU = ["MODEL.DEVICE", "cpu"]


@pytest.mark.parametrize(
    ("side", "scale", "size"), [(8, 2, 192), (24, 1.5, 256), (40, 1, 384), (900, 0.5, 1024)]
)
def test_small_ships_are_enlarged_and_long_ones_get_room(tmp_path, side, scale, size):
    cfg = folder_config(tmp_path, tmp_path, overrides=CPU)
    assert cfg.INPUT.FIT_TO_LABELS
    fit_to_labels(cfg, [{"annotations": []}, {"annotations": [ship([0, 0, side, side])]}])
    assert (scale, size) == (cfg.MODEL.VFNET.INPUT_SCALE, cfg.INPUT.TRAIN_SIZE)


def test_a_given_size_is_left_alone(tmp_path):
    cfg = folder_config(tmp_path, tmp_path, overrides=[*CPU, "INPUT.TRAIN_SIZE", "640"])
    assert not cfg.INPUT.FIT_TO_LABELS


def test_the_oriented_key_equals_the_option(tmp_path):
    by_key = folder_config(tmp_path, tmp_path, overrides=[*CPU, "MODEL.VFNET.ORIENTED", "True"])
    assert by_key == folder_config(tmp_path, tmp_path, oriented=True, overrides=CPU)


def test_a_bare_resume_changes_no_setting(finished_run, harbours):
    resumed = folder_config(harbours, finished_run.folder, resume=True)
    assert resumed == load_config(finished_run.folder / "config.yaml")


def test_weights_stored_before_a_key_existed_keep_their_network(tmp_path):
    cfg = load_config("presets/small.yaml", [*TINY, "MODEL.VFNET.GROUP_NORM", "True"])
    model = build_network(cfg)
    del cfg.MODEL.VFNET["GROUP_NORM"]
    save_weights(path := tmp_path / "old.pth", model, config=cfg.dump())
    tuned = build_network(folder_config(tmp_path, tmp_path, start_from=str(path), overrides=CPU))
    assert tuned.state_dict().keys() == model.state_dict().keys()


@pytest.mark.skipif(torch.cuda.is_available(), reason="the stored GPU must be absent")
def test_a_gpus_half_precision_does_not_follow_its_run_to_a_cpu(finished_run, harbours, tmp_path):
    run = shutil.copytree(finished_run.folder, tmp_path / "run")
    on_gpu = load_config(run / "config.yaml", ["MODEL.DEVICE", "cuda:1", "MODEL.PRECISION", "fp16"])
    (run / "config.yaml").write_text(on_gpu.dump())
    for cfg in (Run.open(run).cfg, folder_config(harbours, run, resume=True)):
        assert (cfg.MODEL.DEVICE, cfg.MODEL.PRECISION) == ("cpu", "auto")


def test_a_run_resumes_on_the_gpu_that_it_started_on(finished_run, harbours, tmp_path, monkeypatch):
    run = shutil.copytree(finished_run.folder, tmp_path / "run")
    (run / "config.yaml").write_text(
        load_config(run / "config.yaml", ["MODEL.DEVICE", "cuda:1"]).dump()
    )
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert folder_config(harbours, run, resume=True).MODEL.DEVICE == "cuda:1"
    with pytest.raises(FDNetError, match="cannot share cuda:1"):
        launch(print, "cuda:1", processes=2)


def test_a_small_model_is_fine_tuned_by_the_small_recipe_on_a_gpu_too(finished_run, tmp_path):
    on_gpu = {"start_from": str(finished_run.folder), "overrides": ["MODEL.DEVICE", "cuda"]}
    assert folder_config(tmp_path, tmp_path, **on_gpu).SOLVER.OPTIMIZER == "muon"

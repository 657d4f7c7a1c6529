import pickle
from pathlib import Path

import pytest
import torch
import torchvision
from safetensors.torch import save_file

import train_net
from fdnet_d2.engine.configs import set_class_count
from fdnet_d2.engine.networks import build_network
from fdnet_d2.engine.weights import load_start, read_weights
from fdnet_d2.errors import FDNetError


def eval_only(run, output, *overrides):
    config = str(run.folder / "config.yaml")
    train_net.main(["--config-file", config, "--eval-only", "OUTPUT_DIR", str(output), *overrides])


def test_eval_only_takes_the_final_model_in_output_dir(finished_run, tmp_path):
    with pytest.raises(FDNetError, match=r"no weights file .*model_final\.pth"):
        eval_only(finished_run, tmp_path)
    (tmp_path / "model_final.pth").symlink_to(finished_run.folder / "model_final.pth")
    eval_only(finished_run, tmp_path)
    first = finished_run.folder / "evaluation/val/results.json"
    assert (tmp_path / "inference/val/results.json").read_text() == first.read_text()


def test_nothing_is_scored_with_weights_that_do_not_fit(finished_run, tmp_path):
    imagenet, trained = tmp_path / "r18.safetensors", str(finished_run.folder / "model_final.pth")
    save_file(torchvision.models.resnet18().state_dict(), imagenet)
    for overrides, message in [
        ([str(imagenet)], "missing, such as backbone"),
        ([trained, "MODEL.FPN.OUT_CHANNELS", "32"], "of another shape"),
        ([trained, "MODEL.RESNETS.DEFORM_ON_PER_STAGE", "[0, 0, 0, 0]"], "left over"),
        ([""], "no weights file"),
    ]:
        with pytest.raises(FDNetError, match=message):
            eval_only(finished_run, tmp_path, "MODEL.WEIGHTS", *overrides)


@pytest.mark.parametrize("name", ["weights.pth", "weights.pkl"])
def test_loading_runs_no_code(name, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / name).write_bytes(pickle.dumps({"model": Payload()}, protocol=2))
    with pytest.raises(FDNetError, match=f"Cannot read .*{name}"):
        read_weights(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_cut_and_newer_files_are_named(finished_run, tmp_path):
    (tmp_path / "cut.pth").write_bytes(
        (finished_run.folder / "model_final.pth").read_bytes()[:9999]
    )
    with pytest.raises(FDNetError, match=r"cut\.pth: it is damaged"):
        read_weights(tmp_path / "cut.pth")
    torch.save({"format_version": 99, "model": {}}, tmp_path / "new.pth")
    with pytest.raises(FDNetError, match="newer FD-Net"):
        read_weights(tmp_path / "new.pth")


def test_fine_tuning_to_other_classes_keeps_all_but_the_score_layer(finished_run):
    cfg, path = finished_run.cfg.clone(), finished_run.folder / "model_final.pth"
    set_class_count(cfg, 3)
    model, stored = build_network(cfg), read_weights(path)["model"]
    load_start(model, str(path))
    changed = [k for k, v in model.state_dict().items() if not torch.equal(v, stored[k])]
    assert changed == ["head.score.weight", "head.score.bias"]

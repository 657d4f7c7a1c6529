import json
import math

import pytest
import torch
from detectron2.utils.events import EventStorage

import train_net
from fdnet_d2.data.mapper import FDNetMapper
from fdnet_d2.engine.configs import CONFIGS, flatten, load_config
from fdnet_d2.engine.datasets import Datasets
from fdnet_d2.engine.networks import build_network
from fdnet_d2.engine.optimizer import build_optimizer
from fdnet_d2.engine.weights import read_weights
from fdnet_d2.errors import FDNetError
from fdnet_d2.ops import use_backend

PAPER = ["fdnet_dior.yaml", "fdnet_dota.yaml"]
OTHERS = sorted(
    {str(path.relative_to(CONFIGS)) for path in CONFIGS.rglob("*.yaml")}
    - {*PAPER, "Base-FDNet.yaml"}
)


def train_through_swa(config, folder, *overrides, steps=3):
    train_net.main(
        [
            *("--config-file", str(CONFIGS / config), "OUTPUT_DIR", str(folder), "SEED", "0"),
            *("MODEL.WEIGHTS", "", "SOLVER.MAX_ITER", str(steps), "SOLVER.EPOCHS", "1"),
            *("SOLVER.SWA.EPOCHS", "2", *overrides),
        ]
    )
    lines = [json.loads(line) for line in (folder / "metrics.json").read_text().splitlines()]
    assert all(math.isfinite(line["total_loss"]) for line in lines if "total_loss" in line)
    assert lines[-1]["iteration"] == steps - 1
    assert 0 <= lines[-1]["bbox/AP"] <= 100
    assert len(list(folder.glob("evaluation/*/pr_curve.png"))) == 1
    return read_weights(folder / "model_final.pth")["model"]


@pytest.mark.parametrize("config", PAPER)
def test_paper_config_trains_through_swa_and_evaluates(config, builtin_data, tmp_path, no_report):
    """The whole network at the paper's image size; only the batch is smaller."""
    state = train_through_swa(
        config, tmp_path / "run", "MODEL.DEVICE", "cpu", "SOLVER.IMS_PER_BATCH", "1"
    )
    assert state["backbone.pyramid.bottom_up.layer4.2.conv2.offset.weight"].shape == (27, 512, 3, 3)
    assert state["backbone.pyramid.bottom_up_convs.0.offset.weight"].abs().max() > 0


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["auto", "fp16"])
@pytest.mark.parametrize("backend", ["portable", "triton"])
@pytest.mark.parametrize("config", PAPER)
def test_paper_config_trains_in_mixed_precision_on_a_gpu(
    config, precision, backend, builtin_data, tmp_path
):
    with use_backend(backend):
        state = train_through_swa(config, tmp_path / "run", "MODEL.PRECISION", precision, steps=16)
    assert all(value.dtype == torch.float32 for value in state.values())
    assert state["backbone.pyramid.bottom_up_convs.0.offset.weight"].abs().max() > 0


@pytest.mark.parametrize("config", OTHERS)
def test_every_other_config_takes_a_step(config, builtin_data):
    small = ["INPUT.TRAIN_SIZE", "96", "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE", "16"]
    cfg = load_config(config, ["MODEL.DEVICE", "cpu", *small])
    cfg.DATASETS.TRAIN = cfg.DATASETS.TRAIN or ["ssdd_train"]
    records, model = Datasets.from_config(cfg).training_records(True), build_network(cfg)
    optimizer = build_optimizer(cfg.SOLVER, model)
    with EventStorage():
        loss = sum(model([FDNetMapper(cfg, records)(records[0])]).values())
    loss.backward()
    optimizer.step()
    assert loss.isfinite()
    assert [n for n, p in model.named_parameters() if p.requires_grad and p.grad is None] == []


@pytest.mark.parametrize("data", ["dior", "dota"])
def test_ablation_rows_each_add_one_part_and_together_give_fdnet(data):
    def changes(path):
        plain = dict(flatten(load_config(f"baselines/vfnet_{data}.yaml")))
        return {k: v for k, v in flatten(load_config(path)) if v != plain[k] and k != "OUTPUT_DIR"}

    rows = [changes(path) for path in (CONFIGS / "ablation").glob(f"{data}_*.yaml")]
    assert [len(row) for row in rows] == [1] * 6
    assert {k: v for row in rows for k, v in row.items()} == changes(f"fdnet_{data}.yaml")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["SOLVER.EPOCH", "3"], "no config key SOLVER.EPOCH"),
        (["SOLVER.EPOCHS", "many"], "SOLVER.EPOCHS cannot be many"),
        (["SOLVER.EPOCHS"], "KEY VALUE pairs"),
        (["SOLVER.STEPS", "(1,2)"], "Set SOLVER.DECAY_EPOCHS"),
    ],
)
def test_bad_overrides_are_named(overrides, message):
    with pytest.raises(FDNetError, match=message):
        load_config("fdnet_dior.yaml", overrides)


def test_overrides_take_the_type_of_their_key():
    cfg = load_config("fdnet_dior.yaml", ["SOLVER.MINUTES", "2", "OUTPUT_DIR", "2024"])
    assert (cfg.SOLVER.MINUTES, cfg.OUTPUT_DIR) == (2.0, "2024")


def test_a_config_cannot_run_code(tmp_path):
    path, proof = tmp_path / "config.yaml", tmp_path / "ran"
    path.write_text(f"SEED: !!python/object/apply:os.mkdir ['{proof}']")
    with pytest.raises(FDNetError, match=r"config\.yaml"):
        load_config(path)
    assert not proof.exists()

from functools import partial

import pytest
import torch
from detectron2.structures import Boxes, Instances
from detectron2.utils import comm
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

import train_net
from fdnet_d2.engine.configs import load_config
from fdnet_d2.engine.launch import launch
from fdnet_d2.engine.networks import build_network
from fdnet_d2.engine.weights import read_weights
from fdnet_d2.errors import FDNetError
from tests.engine.tiny import TINY

SHIPS = torch.tensor([[5.0, 9, 41, 30], [20, 33, 60, 58], [3, 40, 22, 61]])
SHIP_COUNTS = [(3, 1), (2, 0), (0, 0)]


def gradients():
    """For each pair of images; each process takes its share of the pair."""
    torch.manual_seed(0)
    model = build_network(load_config("presets/small.yaml", [*TINY, "MODEL.PRECISION", "fp32"]))
    if comm.get_world_size() > 1:
        model = DistributedDataParallel(model)
    found = []
    for counts in SHIP_COUNTS:
        batch = [
            {
                "image": torch.rand(3, 64, 64) * 255,
                "instances": Instances(
                    (64, 64), gt_boxes=Boxes(SHIPS[:n]), gt_classes=torch.zeros(n, dtype=torch.long)
                ),
            }
            for n in counts
        ]
        model.zero_grad()
        sum(model(batch[comm.get_rank() :: comm.get_world_size()]).values()).backward()
        found.append(torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad]))
    return found


def save_gradients_then_fail(path):
    found = gradients()
    if comm.is_main_process():
        torch.save(found, path)
        raise FDNetError("a message for the user")


def test_two_processes_give_one_processs_gradients_and_pass_errors_on(tmp_path):
    with pytest.raises(FDNetError, match=r"^a message for the user$"):
        launch(partial(save_gradients_then_fail, tmp_path / "gradients"), "cpu", processes=2)
    for two, one in zip(torch.load(tmp_path / "gradients"), gradients(), strict=True):
        assert one.abs().max() > 0
        assert_close(two, one, atol=1e-4 * one.abs().max().item(), rtol=1e-3)


def test_train_net_runs_two_cpu_processes(tiny_config, finished_run, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(tiny_config(tmp_path / "run", "DATALOADER.NUM_WORKERS", "1").dump())
    train_net.main(["--config-file", str(config), "--num-gpus", "2", "MODEL.DEVICE", "cpu"])
    two, one = (
        read_weights(f / "model_final.pth")["model"]
        for f in (tmp_path / "run", finished_run.folder)
    )
    assert_close(two["head.score.bias"], one["head.score.bias"], atol=2e-4, rtol=0)
    assert (tmp_path / "run/report.html").exists()


@pytest.mark.parametrize("request_", [["--num-gpus", "99"], ["MODEL.DEVICE", "cuda:98"]])
def test_absent_gpus_are_refused(request_):
    with pytest.raises(FDNetError, match=r"99 CUDA GPU.*MODEL\.DEVICE cpu"):
        train_net.main(["--config-file", "fdnet_dior.yaml", *request_])

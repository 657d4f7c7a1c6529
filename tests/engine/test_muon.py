import pytest
import torch
from torch import nn

from fdnet_d2.engine.muon import MOMENTUM, Muon, orthogonalise


def test_steps_equal_torchs_muon_and_adamw():
    if not hasattr(torch.optim, "Muon"):
        pytest.skip("torch has Muon from 2.9")
    torch.manual_seed(0)
    shapes = [(16, 3, 3, 16), (16, 3, 3, 16), (64, 1, 1, 16), (16,)]
    starts = [torch.randn(shape) for shape in shapes]
    ours = [nn.Parameter(start.clone()) for start in starts]
    theirs = [nn.Parameter(start.reshape(len(start), -1).clone()) for start in starts]
    rates = {"lr": 0.01, "weight_decay": 0.1}
    groups = [{"params": ours[:3], "orthogonal": True, **rates}, {"params": ours[3:], **rates}]
    optimizers = [
        Muon(groups, torch.float32),
        torch.optim.Muon(theirs[:3], momentum=MOMENTUM, adjust_lr_fn="match_rms_adamw", **rates),
        torch.optim.AdamW(theirs[3:], **rates),
    ]
    for _ in range(4):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.reshape(other.shape).clone()
        for optimizer in optimizers:
            optimizer.step()
    for start, one, other in zip(starts, ours, theirs, strict=True):
        # torch's products are in bf16.
        assert (one - other.view_as(one)).norm() < 0.03 * (one - start).norm()


@pytest.mark.parametrize("decay", [1.0, 0.8, 0.0])
@pytest.mark.parametrize("tall", [False, True])
def test_steps_on_the_gram_matrix_equal_steps_taken_one_by_one(decay, tall):
    torch.manual_seed(0)
    matrices = torch.randn(2, 32, 32) * decay ** torch.arange(32) @ torch.randn(2, 32, 288)
    matrices = matrices.mT if tall else matrices
    exact = orthogonalise(matrices.double())
    assert (orthogonalise(matrices) - exact).norm() < 0.005 * exact.norm()

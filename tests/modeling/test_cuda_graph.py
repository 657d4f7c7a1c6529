import pytest
import torch
from detectron2.structures import Boxes, Instances, RotatedBoxes

from fdnet_d2.engine.configs import load_config
from fdnet_d2.engine.networks import build_network
from fdnet_d2.ops import use_backend


def batch(seed):
    image = torch.randint(256, (3, 128, 128), generator=torch.Generator().manual_seed(seed))
    ships = Instances(
        (128, 128),
        gt_boxes=Boxes(torch.tensor([[10.0 + seed, 20, 70 + seed, 50]])),
        gt_rotated_boxes=RotatedBoxes(torch.tensor([[40.0 + seed, 35, 60, 30, 0]])),
        gt_classes=torch.tensor([0]),
    )
    return [{"image": image.byte(), "instances": ships}] * 2


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "oriented"), [("fp32", "False"), ("bf16", "True")])
def test_replayed_steps_equal_launched_ones_as_the_weights_change(precision, oriented):
    overrides = ["MODEL.PRECISION", precision, "MODEL.VFNET.ORIENTED", oriented]
    model = build_network(load_config("presets/small.yaml", overrides))
    trained = [value for value in model.parameters() if value.requires_grad]

    for value in trained:
        value.data += 0.01 * torch.randn_like(value)  # some start at zero

    def gradient(seed):
        grads = torch.autograd.grad(sum(model(batch(seed)).values()), trained)
        return torch.cat([grad.flatten() for grad in grads])

    def change_weights(factor):
        for value in trained:
            value.data *= factor if value.ndim == 4 else 1

    with use_backend("triton"), model.captured(2, 128):
        assert model._captured is not None
        first = gradient(0)
        change_weights(1.25)
        second = gradient(1)
    for seed, replayed in ((1, second), (0, first)):
        assert (replayed - gradient(seed)).norm() < 0.03 * replayed.norm()
        change_weights(0.8)

from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fdnet_d2.modeling import VFNetHead, VFNetLoss
from fdnet_d2.modeling.losses import Targets
from tests.modeling import head_case as case

with np.load(Path(__file__).with_name("mmdet_head.npz")) as stored:
    MMDET = {name: torch.from_numpy(value) for name, value in stored.items()}
NOTHING = torch.zeros(0, 4)


@pytest.fixture
def head():
    head = VFNetHead(channels=case.CHANNELS, num_classes=case.CLASSES)
    head.load_state_dict({n: case.weights(n, p.shape) for n, p in head.state_dict().items()})
    return head


@pytest.mark.parametrize("training", [True, False])
def test_outputs_equal_mmdetections(head, training):
    with torch.set_grad_enabled(training):
        output = head.train(training)(case.features())
    points = torch.tensor(
        [(x * s, y * s) for h, w, s in output.levels for y in range(h) for x in range(w)]
    )
    assert_close(output.logits, MMDET["logits"], atol=1e-4, rtol=0)
    for boxes, name in [(output.first_boxes, "first_sides"), (output.boxes, "sides")]:
        sides = torch.cat([points - boxes[..., :2], boxes[..., 2:] - points], dim=-1)
        assert_close(sides, MMDET[name], atol=0, rtol=1e-4)


@pytest.mark.parametrize("name", case.SHIPS_PER_IMAGE)
def test_losses_and_their_gradient_equal_mmdetections(head, name):
    targets = [Targets(boxes, classes, NOTHING) for boxes, classes in case.ships(name)]
    losses = torch.stack(list(VFNetLoss()(head(case.features()), targets).values()))
    assert_close(losses, MMDET[f"{name}_losses"], atol=1e-4, rtol=1e-6)
    losses.sum().backward()
    expected = MMDET[f"{name}_first_box_gradient"]
    assert_close(head.first_box.bias.grad, expected, atol=1e-4, rtol=1e-3)
    assert all(parameter.grad is not None for parameter in head.parameters())


def test_points_in_an_ignored_box_count_only_as_positives(head):
    output = head(case.features())
    output.logits.retain_grad()
    everything = torch.tensor([[0.0, 0, case.WIDTH, case.HEIGHT]])
    (boxes, classes), _ = case.ships("few")
    loss = VFNetLoss()
    targets = [Targets(boxes, classes, everything), Targets(NOTHING, classes[:0], NOTHING)]
    loss(output, targets)["loss_cls"].backward()
    counted = output.logits.grad.abs().sum(-1) > 0
    positives, _ = loss.assigner(output.levels, boxes, torch.zeros_like(classes))
    assert counted[0].nonzero()[:, 0].tolist() == positives.tolist() != []
    assert counted[1].all()


@pytest.mark.parametrize("group_norm", [True, False])
def test_only_group_norm_lets_far_pixels_change_a_box(group_norm):
    torch.manual_seed(0)
    head = VFNetHead(channels=16, strides=[8], num_convs=1, box_strides=1, group_norm=group_norm)
    features = torch.randn(1, 16, 8, 40)
    busier = torch.cat([features[..., :20], 9 * features[..., 20:]], dim=-1)
    first, second = (head([x]).boxes[0, 0] for x in (features, busier))
    assert torch.allclose(first, second, atol=1e-5) != group_norm

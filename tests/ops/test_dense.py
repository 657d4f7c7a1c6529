"""The layers around the operator equal the stock torch operators that they name."""

import copy

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from fdnet_d2.ops import Conv2d, GroupNormReLU, frozen_batch_norm
from tests.ops.cases import TOLERANCE, assert_same, in_fp64, results

cpu = pytest.importorskip("fdnet_d2.ops.cpu")
DTYPES = [torch.float32, torch.bfloat16]
sizes = st.tuples(st.integers(1, 3), st.integers(1, 40), st.integers(1, 40))


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def maps(channels, size, dtype=torch.float32, mean=0.0):
    batch, height, width = size
    values = torch.randn(batch, height, width, channels) + mean
    return values.permute(0, 3, 1, 2).to(dtype).requires_grad_()


def layer_results(layer, input):
    def function(input, **parameters):
        return layer(input)

    return results(function, {"input": input, **dict(layer.named_parameters())})


def in_double(layer, input):
    return layer_results(copy.deepcopy(layer).double(), input.detach().double().requires_grad_())


@pytest.mark.parametrize("size", [(1, 36, 36), (2, 33, 39), (1, 1, 1201), (1, 602, 2)])
@pytest.mark.parametrize("bias", [False, True])
def test_winograd_equals_the_direct_convolution(size, bias):
    layer, input = Conv2d(128, 128, 3, padding=1, bias=bias), maps(128, size)
    assert bias or "Winograd" in layer(input).grad_fn.name()
    direct = nn.Conv2d(128, 128, 3, padding=1, bias=bias)
    direct.load_state_dict(layer.state_dict())
    assert_same(layer_results(layer, input), layer_results(direct, input), 1e-5)


@pytest.mark.parametrize(
    "options",
    [{"stride": 2}, {"dilation": 2}, {"groups": 2}, {"padding": 0}, {"padding_mode": "reflect"}],
    ids=str,
)
def test_other_convolutions_are_torchs_own(options):
    layer, input = Conv2d(128, 128, 3, **{"padding": 1} | options), maps(128, (1, 36, 36))
    assert torch.equal(layer(input), nn.Conv2d.forward(layer, input))


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize(("stride", "dilation"), [(2, 1), (1, 2), (2, 2)])
def test_bf16_gradients_on_narrow_maps_hold_no_stale_memory(width, stride, dilation):
    layer, input = Conv2d(16, 16, 3, stride, dilation, dilation), maps(16, (2, 2, width))
    expected = in_double(layer, input)
    for _ in range(5):
        stale = [torch.full((1152 << doublings,), torch.nan) for doublings in range(6)]
        del stale
        with torch.autocast("cpu", torch.bfloat16):
            assert_same(layer_results(layer, input), expected, TOLERANCE[torch.bfloat16])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@given(sizes, st.sampled_from([(64, 32), (128, 32), (256, 32), (64, 1), (192, 2), (12, 3)]))
def test_group_norm(dtype, size, design):
    channels, groups = design
    layer, input = GroupNormReLU(groups, channels), maps(channels, (*size[:2], size[2] + 3), dtype)
    nn.init.normal_(layer.weight), nn.init.normal_(layer.bias)
    passed = layer(input) > 0

    # Rounding may put a value on the other side of ReLU's kink, so both sides use ours.
    def reference(input, weight, bias):
        return F.group_norm(input, groups, weight, bias) * passed

    tensors = in_fp64({"input": input, **dict(layer.named_parameters())})
    assert_same(layer_results(layer, input), results(reference, tensors), TOLERANCE[dtype])
    assert_same(
        {"output": layer(input)}, {"output": in_double(layer, input)["output"]}, TOLERANCE[dtype]
    )


def test_group_norm_far_from_zero_on_a_large_map():
    layer, input = GroupNormReLU(32, 64), maps(64, (1, 200, 200), mean=1000.0)
    assert "GroupNormReLU" in layer(input).grad_fn.name()
    expected = F.group_norm(input.double(), 32).relu()
    torch.testing.assert_close(layer(input).double(), expected, rtol=0, atol=5e-4)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@given(sizes, st.sampled_from([64, 192]), st.booleans(), st.booleans())
def test_frozen_batch_norm(dtype, size, channels, has_residual, relu):
    mean, variance = torch.randn(channels), torch.rand(channels) + 0.1
    tensors = {"input": maps(channels, size, dtype)}
    tensors |= {name: torch.randn(channels, requires_grad=True) for name in ("weight", "bias")}
    if has_residual:
        tensors["residual"] = maps(channels, size, dtype)
    output = frozen_batch_norm(**tensors, mean=mean, variance=variance, relu=relu)
    assert dtype != torch.float32 or "FrozenNorm" in output.grad_fn.name()

    def plain(input, weight, bias, residual=0):
        return F.batch_norm(input, mean.double(), variance.double(), weight, bias) + residual

    def reference(**tensors):
        return plain(**tensors) * (output > 0) if relu else plain(**tensors)

    actual = results(frozen_batch_norm, tensors, mean=mean, variance=variance, relu=relu)
    assert_same(actual, results(reference, in_fp64(tensors)), TOLERANCE[dtype])
    expected = plain(**in_fp64(tensors)).clamp(min=0 if relu else -torch.inf)
    assert_same({"output": output}, {"output": expected}, TOLERANCE[dtype])


def test_relu_does_not_hide_nan():
    input, ones = torch.full((1, 64, 1, 1), torch.nan), torch.ones(64)
    assert frozen_batch_norm(input, ones, ones, ones, ones, relu=True).isnan().all()
    assert GroupNormReLU(32, 64)(input).isnan().all()


def test_parameters_of_the_wrong_size_never_reach_a_kernel():
    input, short = maps(128, (1, 36, 36)), torch.ones(64)
    for call in (
        lambda: frozen_batch_norm(input, short, short, short, short),
        lambda: GroupNormReLU(32, 64)(input),
        lambda: Conv2d(256, 256, 3, padding=1)(input),
    ):
        with pytest.raises(RuntimeError):
            call()


def test_winograd_counts_pixels_over_the_batch():
    input = torch.randn(4, 128, 18, 18).contiguous(memory_format=torch.channels_last)
    layer = Conv2d(128, 128, 3, padding=1, bias=False)
    assert "Winograd" in layer(input).grad_fn.name()
    assert "Winograd" not in layer(input[:1]).grad_fn.name()

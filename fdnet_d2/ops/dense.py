"""The layers around deformable convolutions, which otherwise take most of a network's time.

Each runs a kernel of ours where that is faster: in eager mode on a CPU, on channels-last tensors.
Elsewhere, and for torch.compile and exporters, it is the stock torch operators that it names.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fdnet_d2.ops import backends


def _has_kernels(input: Tensor, *parameters: Tensor | None) -> bool:
    if torch.compiler.is_compiling() or backends.preferred(input) != "numba":
        return False
    from fdnet_d2.ops import cpu

    return cpu.reads_in_place(input) and all(
        parameter is not None
        and parameter.shape == input.shape[1:2]
        and parameter.is_cpu
        and parameter.dtype == torch.float32
        and parameter.is_contiguous()
        for parameter in parameters
    )


class Conv2d(nn.Conv2d):
    """`nn.Conv2d`, by Winograd's method for large 3x3 maps in fp32, and right on tiny ones."""

    def _suits_winograd(self, input: Tensor) -> bool:
        if not _has_kernels(input):
            return False
        from fdnet_d2.ops.cpu.winograd import FEWEST_CHANNELS, FEWEST_PIXELS

        return (
            self.kernel_size == (3, 3)
            and self.stride == self.padding == self.dilation == (1, 1)
            and (self.groups, self.padding_mode) == (1, "zeros")
            and input.shape[1] == self.in_channels == self.out_channels >= FEWEST_CHANNELS
            and input.numel() // input.shape[1] >= FEWEST_PIXELS
            and input.dtype == self.weight.dtype == torch.float32
            and self.weight.is_cpu
            and not torch.is_autocast_enabled("cpu")
        )

    def _is_narrow_in_half_precision(self, input: Tensor) -> bool:
        return (
            input.is_cpu
            and (torch.is_autocast_enabled("cpu") or input.element_size() == 2)
            and self.padding_mode == "zeros"
            and input.shape[-1] <= self.dilation[1] * (self.kernel_size[1] - 1)
        )

    def forward(self, input: Tensor) -> Tensor:
        if self._is_narrow_in_half_precision(input):
            # oneDNN never writes the gradient of a kernel column that meets only its own padding.
            padded = F.pad(input, self._reversed_padding_repeated_twice)
            geometry = self.stride, 0, self.dilation, self.groups
            return F.conv2d(padded, self.weight, self.bias, *geometry)
        if not self._suits_winograd(input):
            return super().forward(input)
        from fdnet_d2.ops.cpu.winograd import Winograd

        output = Winograd.apply(input, self.weight.contiguous(memory_format=torch.channels_last))
        return output if self.bias is None else output.add_(self.bias[:, None, None])


class GroupNormReLU(nn.GroupNorm):
    """`nn.GroupNorm`, then ReLU."""

    def forward(self, input: Tensor) -> Tensor:
        if _has_kernels(input, self.weight, self.bias):
            from fdnet_d2.ops.cpu import group_norm

            if group_norm.fits(input, self.num_groups):
                arguments = self.weight, self.bias, self.num_groups, self.eps
                return group_norm.GroupNormReLU.apply(input, *arguments)
        return F.relu_(super().forward(input))


def frozen_batch_norm(
    input: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor,
    bias: Tensor,
    residual: Tensor | None = None,
    relu: bool = False,
    eps: float = 1e-5,
    reuse_input: bool = False,
) -> Tensor:
    """`F.batch_norm` with fixed statistics, plus `residual`, then ReLU if asked for.

    With `reuse_input`, the input may be overwritten where no gradient needs it.
    """
    if _has_kernels(input, mean, variance, weight, bias) and (
        residual is None
        or (
            _has_kernels(residual)
            and (residual.shape, residual.dtype) == (input.shape, input.dtype)
        )
    ):
        from fdnet_d2.ops.cpu.frozen_norm import FrozenNorm

        tensors = input, residual, weight, bias
        is_saved = torch.is_grad_enabled() and any(
            x is not None and x.requires_grad for x in tensors
        )
        statistics = mean, (variance + eps).rsqrt()
        return FrozenNorm.apply(*tensors, *statistics, relu, reuse_input and not is_saved)
    output = F.batch_norm(input, mean, variance, weight, bias, eps=eps)
    if residual is not None:
        output = output + residual
    return F.relu_(output) if relu else output

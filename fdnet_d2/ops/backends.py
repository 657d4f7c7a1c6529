"""Which kernels run a call: Numba's on CPUs, Triton's on GPUs, or stock torch operators."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Protocol

import torch
from torch import Tensor

from fdnet_d2.errors import FDNetError

Pair = tuple[int, int]
Needs = tuple[bool, bool, bool, bool]
Gradients = tuple[Tensor | None, Tensor | None, Tensor | None, Tensor | None]

PORTABLE = "portable"
INSTALLED = [PORTABLE] + [name for name in ("numba", "triton") if find_spec(name)]
_DEFAULTS = {"cpu": "numba", "cuda": "triton"}
_forced: str | None = None


class Backend(Protocol):
    """A module of kernels.

    Its arguments are checked and not empty, and may have any strides. Input, weight, bias and
    grad share a dtype, except that autocast leaves Numba's parameters as they are. Offset and mask
    are at least fp32. A result has the shape and dtype of the tensor that it stands for, and is
    copied unless it is channels-last.
    """

    def supports(self, input: Tensor, weight: Tensor, offset_groups: int) -> bool:
        """Decided from device, dtype and shapes alone."""

    def forward(
        self,
        input: Tensor,
        offset: Tensor,
        mask: Tensor | None,
        weight: Tensor,
        bias: Tensor | None,
        stride: Pair,
        padding: Pair,
        dilation: Pair,
    ) -> Tensor: ...

    def backward(
        self,
        grad: Tensor,
        input: Tensor,
        offset: Tensor,
        mask: Tensor | None,
        weight: Tensor,
        stride: Pair,
        padding: Pair,
        dilation: Pair,
        needs: Needs,
    ) -> Gradients:
        """Gradients of input, offset, mask and weight. One that is not needed may be None."""


def load(name: str) -> Backend:
    """Imports on first use. Plain import statements, because torch.compile can follow those."""
    if name == "numba":
        from fdnet_d2.ops import cpu

        return cpu
    from fdnet_d2.ops import triton

    return triton


def preferred(input: Tensor) -> str:
    """The back end for this tensor's device."""
    if torch.jit.is_tracing() or torch.onnx.is_in_onnx_export():
        return PORTABLE
    name = _forced or _DEFAULTS.get(input.device.type)
    return name if name in INSTALLED else PORTABLE


def choose(input: Tensor, weight: Tensor, offset_groups: int) -> str:
    name = preferred(input)
    if name == PORTABLE or input.shape[0] == 0:
        return PORTABLE
    return name if load(name).supports(input, weight, offset_groups) else PORTABLE


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Prefers "portable", "numba" or "triton" in this process. What it cannot do is portable."""
    global _forced
    if name not in INSTALLED:
        raise FDNetError(f"The back end {name!r} is not installed. Choose from {INSTALLED}.")
    previous, _forced = _forced, name
    try:
        yield
    finally:
        _forced = previous

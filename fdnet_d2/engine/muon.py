"""Muon (Jordan et al., 2024): momentum, made orthogonal, for convolutions; AdamW for the rest.

torch's own Muon takes matrices only, one at a time. Here kernels of one shape share each product.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.adamw import adamw

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 5
MOMENTUM = 0.9
# The size of AdamW's usual update, so that one learning rate serves both (Liu et al., 2025).
UPDATE_RMS = 0.2


def orthogonalise(matrices: Tensor) -> Tensor:
    """(B, rows, columns) with the same singular vectors, and all singular values near one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    # Steps can be taken on the much smaller Gram matrix alone, but in bf16 its errors explode.
    together = NEWTON_SCHULZ_STEPS if x.dtype == torch.float32 else 1
    for _ in range(NEWTON_SCHULZ_STEPS // together):
        gram = x @ x.mT
        product = factor = _newton_schulz_factor(gram)
        for _ in range(together - 1):
            gram = factor @ gram @ factor
            factor = _newton_schulz_factor(gram)
            product = factor @ product
        x = product @ x
    return x


def _newton_schulz_factor(gram: Tensor) -> Tensor:
    a, b, c = NEWTON_SCHULZ
    factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
    factor.diagonal(dim1=1, dim2=2).add_(a)
    return factor


class Muon(Optimizer):
    """Groups with `orthogonal` set take Muon's step, with their products in `dtype`."""

    def __init__(self, groups: Iterable[dict[str, Any]], dtype: torch.dtype) -> None:
        super().__init__(groups, {"orthogonal": False})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            update = self._muon if group["orthogonal"] else self._adamw
            if parameters := [value for value in group["params"] if value.grad is not None]:
                grads = [value.grad for value in parameters]
                update(parameters, grads, group["lr"], group["weight_decay"])

    def _buffers(self, parameters: list[Tensor], name: str) -> list[Tensor]:
        for value in parameters:
            if name not in self.state[value]:
                is_count = name == "count"
                self.state[value][name] = value.new_zeros(() if is_count else value.shape)
        return [self.state[value][name] for value in parameters]

    def _muon(self, kernels: list[Tensor], grads: list[Tensor], lr: float, decay: float) -> None:
        means = self._buffers(kernels, "mean")
        torch._foreach_lerp_(means, grads, 1 - MOMENTUM)
        torch._foreach_lerp_(grads, means, MOMENTUM)  # Nesterov's look ahead
        torch._foreach_mul_(kernels, 1 - lr * decay)
        by_shape = defaultdict(list)
        for kernel, grad in zip(kernels, grads, strict=True):
            by_shape[kernel.shape].append((kernel, grad))
        for shape, pairs in by_shape.items():
            matrices = torch.stack([grad for _, grad in pairs]).flatten(2).to(self.dtype)
            updates = orthogonalise(matrices).float().reshape(-1, *shape).unbind()
            size = UPDATE_RMS * max(matrices.shape[1:]) ** 0.5
            torch._foreach_add_([kernel for kernel, _ in pairs], updates, alpha=-lr * size)

    def _adamw(self, values: list[Tensor], grads: list[Tensor], lr: float, decay: float) -> None:
        means, squares, counts = (self._buffers(values, x) for x in ("mean", "square", "count"))
        adamw(
            *(values, [grad.contiguous() for grad in grads], means, squares, [], counts),
            fused=True, amsgrad=False, maximize=False,
            beta1=0.9, beta2=0.999, eps=1e-8, lr=lr, weight_decay=decay,
        )  # fmt: skip

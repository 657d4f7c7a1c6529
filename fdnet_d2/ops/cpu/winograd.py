"""Dense 3x3 convolution in fp32 with a quarter of the multiplications: Winograd's F(4x4, 3x3).

A 4x4 tile of output is `A.T @ ((G @ kernel @ G.T) * (B.T @ patch @ B)) @ A` for the 6x6 patch
under it (Lavin and Gray, CVPR 2016). Summed over channels, the `*` is 36 matrix products. Their
operands are called planes here, and have the shape (36, tiles, channels).
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fdnet_d2.ops.cpu.launch import Kernel, Scratch, inline, share
from fdnet_d2.ops.cpu.matmul import matmul
from fdnet_d2.ops.cpu.product import pack_weight
from fdnet_d2.ops.cpu.vectors import LANES, REGISTER, load, prefetch, store, zeros

TILE, PATCH = 4, 6
# Below these, the transforms cost more than they save. Pixels count over the batch, and AVX-512's
# wider registers favour the direct method.
FEWEST_CHANNELS, FEWEST_PIXELS = (128, 1200) if REGISTER == 16 else (64, 500)
# These round less than the usual 0, 1, -1, 2, -2.
_POINTS = (0, 5 / 8, -5 / 8, 3 / 2, -3 / 2)


def _powers(count: int) -> Any:
    """Evaluates a polynomial of `count` coefficients at each point, and at infinity."""
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])


def _constant(matrix: Any) -> Tensor:
    return torch.from_numpy(np.array(matrix, np.float32, order="C"))


_A, _G, _B = _powers(TILE), _powers(3), np.linalg.inv(_powers(PATCH))
_FROM_INPUT, _TO_OUTPUT, _FROM_OUTPUT = _constant(_B.T), _constant(_A.T), _constant(_A)
_FROM_KERNEL, _FROM_FLIPPED, _TO_KERNEL = _constant(_G), _constant(_G[:, ::-1]), _constant(_G.T)


class _Squares(NamedTuple):
    """Squares cut from images, `step` pixels apart. Pixels off an image are zero."""

    data: Any
    strides: tuple[int, ...]  # image, Vector of channels, row, column
    size: tuple[int, ...]
    across: int
    per_image: int
    step: int
    margin: int
    side: int


class _Job(NamedTuple):
    source: _Squares
    target: _Squares
    matrix: Any
    square: Any
    half: Any
    vectors: int
    squares: int
    block: int


def _cut(images: Tensor, side: int, margin: int = 0) -> _Squares:
    image, _, row, column = images.stride()
    size = tuple(images.shape)[2:]
    down, across = (-(-length // TILE) for length in size)
    strides = image, LANES, row, column
    return _Squares(images, strides, size, across, down * across, TILE, margin, side)


def _as_squares(planes: Tensor) -> _Squares:
    plane, tile, _ = planes.stride()
    return _Squares(planes, (tile, LANES, PATCH * plane, plane), (PATCH, PATCH), 1, 1, 0, 0, PATCH)


@inline
def _locate(squares: _Squares, index: int, vector: int) -> tuple[Any, int, int]:
    image, place = divmod(index, squares.per_image)
    row, column = divmod(place, squares.across)
    start = squares.data + (image * squares.strides[0] + vector * squares.strides[1])
    return start, row * squares.step - squares.margin, column * squares.step - squares.margin


@Kernel
def _transform(job: _Job, task: int) -> None:
    """target = matrix @ source @ matrix.T, for each square and channel."""
    source, target = job.source, job.target
    for index in range(task * job.block, min((task + 1) * job.block, job.squares)):
        for vector in range(job.vectors):
            data, top, left = _locate(source, index, vector)
            for row in range(source.side):
                for column in range(source.side):
                    y, x, value = top + row, left + column, zeros()
                    if 0 <= y < source.size[0] and 0 <= x < source.size[1]:
                        pixel = data + (y * source.strides[2] + x * source.strides[3])
                        prefetch(pixel + source.strides[1])
                        value = load(pixel)
                    store(job.square + (row * PATCH + column) * LANES, value)

            data, top, left = _locate(target, index, vector)
            for row in range(min(target.side, target.size[0] - top)):
                for column in range(source.side):
                    value = zeros()
                    for k in range(source.side):
                        term = load(job.square + (k * PATCH + column) * LANES)
                        value += job.matrix[row * source.side + k] * term
                    store(job.half + column * LANES, value)
                for column in range(min(target.side, target.size[1] - left)):
                    value = zeros()
                    for k in range(source.side):
                        value += job.matrix[column * source.side + k] * load(job.half + k * LANES)
                    y, x = top + row, left + column
                    pixel = data + (y * target.strides[2] + x * target.strides[3])
                    prefetch(pixel + target.strides[1])
                    store(pixel, value)


def _run(source: _Squares, target: _Squares, matrix: Tensor, planes: Tensor) -> None:
    _, count, channels = planes.shape
    block, tasks = share(count, 32)
    scratch = Scratch(PATCH * PATCH * LANES), Scratch(PATCH * LANES)
    _transform(_Job(source, target, matrix, *scratch, channels // LANES, count, block), tasks)


def _to_planes(images: Tensor, matrix: Tensor, margin: int = 0) -> Tensor:
    squares = _cut(images, matrix.shape[1], margin)
    planes = images.new_empty(PATCH * PATCH, images.shape[0] * squares.per_image, images.shape[1])
    _run(squares, _as_squares(planes), matrix, planes)
    return planes


def _from_planes(planes: Tensor, matrix: Tensor, like: Tensor) -> Tensor:
    shape = like.shape[0], planes.shape[2], *like.shape[2:]
    images = torch.empty(shape, dtype=like.dtype, device="cpu", memory_format=torch.channels_last)
    _run(_as_squares(planes), _cut(images, matrix.shape[0]), matrix, planes)
    return images


def _convolve(images: Tensor, kernel_planes: Tensor) -> Tensor:
    planes = matmul(_to_planes(images, _FROM_INPUT, margin=1), kernel_planes)
    return _from_planes(planes, _TO_OUTPUT, images)


def _transposed_kernel_planes(weight: Tensor) -> Tensor:
    """(36, input channels, output channels). Packing does the transposition."""
    outputs, channels = weight.shape[:2]
    panels, tap = pack_weight(weight, torch.float32), channels * LANES
    kernels = _Squares(panels, (LANES, 9 * tap, 3 * tap, tap), (3, 3), 1, 1, 0, 0, 3)
    planes = weight.new_empty(PATCH * PATCH, channels, outputs)
    _run(kernels, _as_squares(planes), _FROM_KERNEL, planes)
    return planes


class Winograd(torch.autograd.Function):
    """Stride 1 and padding 1. Tensors are channels-last, with multiples of LANES channels."""

    @staticmethod
    def forward(ctx: Any, input: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(input, weight)
        return _convolve(input, _transposed_kernel_planes(weight))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        input, weight = ctx.saved_tensors
        grad = grad.contiguous(memory_format=torch.channels_last)
        grad_input = grad_weight = None
        if ctx.needs_input_grad[0]:
            grad_input = _convolve(grad, _to_planes(weight, _FROM_FLIPPED))
        if ctx.needs_input_grad[1]:
            patches = _to_planes(input, _FROM_INPUT, margin=1)
            planes = matmul(_to_planes(grad, _FROM_OUTPUT).mT, patches)
            grad_weight = _from_planes(planes, _TO_KERNEL, weight)
        return grad_input, grad_weight

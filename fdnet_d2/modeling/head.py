"""The VFNet head (Zhang et al., CVPR 2021).

N = images, R = points of all levels, K = classes.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fdnet_d2.ops import Conv2d, DeformConv2d, GroupNormReLU

STAR_GRADIENT_SHARE = 0.1
PRIOR_PROBABILITY = 0.01


class Level(NamedTuple):
    height: int
    width: int
    stride: int


class HeadOutput(NamedTuple):
    """Points run level by level, then row by row. Boxes are XYXY in pixels. All is fp32."""

    logits: Tensor  # (N, R, K)
    first_boxes: Tensor  # (N, R, 4), or an oriented head's (N, R, 5) as in `gaussians`
    boxes: Tensor  # (N, R, 4)
    levels: list[Level]
    gaussians: Tensor | None = None  # (N, R, 5): an oriented head's refined boxes, encoded


def _conv(inputs: int, outputs: int, bias: float | None = 0.0, std: float = 0.01) -> Conv2d:
    conv = Conv2d(inputs, outputs, 3, padding=1, bias=bias is not None)
    nn.init.normal_(conv.weight, std=std)
    if conv.bias is not None:
        nn.init.constant_(conv.bias, bias or 0.0)
    return conv


def _conv_block(channels: int, group_norm: bool) -> nn.Sequential:
    if group_norm:
        norm = GroupNormReLU(math.gcd(32, channels // 2), channels)
        return nn.Sequential(_conv(channels, channels, bias=None), norm)
    return nn.Sequential(_conv(channels, channels, std=(9 * channels) ** -0.5), nn.ReLU(True))


def _star_basis() -> tuple[Tensor, Tensor]:
    """The matrix from (l, t, r, b) to nine (dy, dx), and a 3x3 kernel's own nine (dy, dx)."""
    grid = torch.cartesian_prod(torch.arange(-1.0, 2.0), torch.arange(-1.0, 2.0))
    basis = torch.zeros(9, 2, 4)
    for axis, (before, after) in enumerate([(1, 3), (0, 2)]):
        basis[:, axis, before] = grid[:, axis].clamp(max=0)
        basis[:, axis, after] = grid[:, axis].clamp(min=0)
    return basis.view(18, 4).T.contiguous(), grid.flatten()


def _points(level: Level, device: torch.device) -> Tensor:
    """(x, y, stride) of each point, with no half-cell shift."""
    rows, columns = (torch.arange(size, device=device) * level.stride for size in level[:2])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x, y, torch.full_like(x, level.stride)], dim=-1).view(-1, 3)


class VFNetHead(nn.Module):
    """Predicts a first box, samples features on its star, then refines it and scores it.

    `box_strides` is the first box's distance to each side before training, in strides.
    `group_norm` is VFNet's, and makes each box depend on all else that is in the image.
    """

    star_basis: Tensor
    kernel_grid: Tensor
    first_channels, refined_channels = 4, 4

    def __init__(
        self,
        *,
        channels: int = 256,
        num_classes: int = 1,
        strides: Sequence[int] = (8, 16, 32, 64, 128),
        num_convs: int = 3,
        box_strides: float = 8.0,
        group_norm: bool = True,
    ) -> None:
        super().__init__()
        self.num_classes, self.strides, self.box_strides = num_classes, list(strides), box_strides
        block = partial(_conv_block, channels, group_norm)
        self.score_tower = nn.Sequential(*(block() for _ in range(num_convs)))
        self.box_tower = nn.Sequential(*(block() for _ in range(num_convs)))
        self.first_box_block = block()
        self.first_box = _conv(channels, self.first_channels)
        self.box_star = DeformConv2d(channels, channels, 3, padding=1, bias=False)
        self.refinement = _conv(channels, self.refined_channels)
        self.score_star = DeformConv2d(channels, channels, 3, padding=1, bias=False)
        self.score = _conv(channels, num_classes, bias=-math.log(1 / PRIOR_PROBABILITY - 1))
        self.first_scales = nn.Parameter(torch.ones(len(strides)))
        self.refinement_scales = nn.Parameter(torch.ones(len(strides)))
        basis, grid = _star_basis()
        self.register_buffer("star_basis", basis, persistent=False)
        self.register_buffer("kernel_grid", grid, persistent=False)

    def _first(self, raw: Tensor) -> Tensor:
        """The first box: (l, t, r, b) from the point, in strides."""
        return raw.exp() * self.box_strides

    def _star(self, first: Tensor) -> Tensor:
        """Nine (dy, dx) from the point: itself, and the box's corners and sides."""
        # Not a matrix product, which autocast would round to half precision.
        return (first[..., None] * self.star_basis).sum(dim=-2)

    def _refined(self, first: Tensor, raw: Tensor) -> Tensor:
        return raw.exp() * first

    def _in_pixels(
        self, first: Tensor, refined: Tensor, points: Tensor, strides: Tensor
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """HeadOutput's `first_boxes`, `boxes` and `gaussians`."""
        around = self._boxes_around
        return around(points, first * strides), around(points, refined * strides), None

    @staticmethod
    def _boxes_around(points: Tensor, sides: Tensor) -> Tensor:
        return torch.cat([points - sides[..., :2], points + sides[..., 2:]], dim=-1)

    def _forward_level(self, x: Tensor, index: int) -> list[Tensor]:
        """Logits, the first box and the refined one, each (N, H * W, -1)."""

        def predict(conv: nn.Conv2d, features: Tensor) -> Tensor:
            return conv(features).permute(0, 2, 3, 1).float()

        box_features = self.box_tower(x)
        raw = predict(self.first_box, self.first_box_block(box_features))
        first = self._first(raw * self.first_scales[index])
        star = self._star(torch.lerp(first.detach(), first, STAR_GRADIENT_SHARE))
        offsets = (star - self.kernel_grid).permute(0, 3, 1, 2)
        raw = predict(self.refinement, F.relu_(self.box_star(box_features, offsets)))
        refined = self._refined(first.detach(), raw * self.refinement_scales[index])
        logits = predict(self.score, F.relu_(self.score_star(self.score_tower(x), offsets)))
        return [part.flatten(1, 2) for part in (logits, first, refined)]

    def forward(self, features: Sequence[Tensor]) -> HeadOutput:
        levels = [
            Level(x.shape[2], x.shape[3], s) for x, s in zip(features, self.strides, strict=True)
        ]
        by_level = [self._forward_level(x, index) for index, x in enumerate(features)]
        logits, first, refined = (torch.cat(parts, dim=1) for parts in zip(*by_level, strict=True))
        table = torch.cat([_points(level, logits.device) for level in levels]).float()
        first_boxes, boxes, gaussians = self._in_pixels(first, refined, table[:, :2], table[:, 2:])
        return HeadOutput(logits, first_boxes, boxes, levels, gaussians)

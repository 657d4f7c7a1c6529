"""Watching one forward pass: where the deformable layers sample, and how ABFI weighs its levels.

Points are (x, y) in the pixels of the image that was given.
"""

import math
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fdnet_d2.data.records import image_tensor
from fdnet_d2.geometry.rotated import rotated_corners
from fdnet_d2.modeling import ABFI, DCNResNet, VFNetHead, gaussians
from fdnet_d2.modeling.head import HeadOutput
from fdnet_d2.ops import DCNv2
from fdnet_d2.report.pictures import Pixels

Points = NDArray[np.float64]

TRACED_LAYERS = 3


@dataclass(frozen=True)
class Sampling:
    origin: Points  # (2,)
    points: Points  # (P, 2)
    weights: Points  # (P,)


@dataclass(frozen=True)
class _Layer:
    """One call of a DCNv2 layer. A cell (column, row) of its output lies at `pitch` times that."""

    conv: DCNv2
    offset: Points  # (taps, 2, H, W), as (dy, dx)
    mask: Points  # (taps, H, W)
    pitch: float

    def sample(self, origins: Points) -> tuple[Points, Points]:
        """The points (P, taps, 2) and masks (P, taps) of the cells nearest to `origins` (P, 2)."""
        last = np.array(self.mask.shape[:0:-1]) - 1
        column, row = np.rint(origins / self.pitch).clip(0, last).astype(int).T
        taps = np.array(list(np.ndindex(self.conv.kernel_size))) * self.conv.dilation
        steps = taps - self.conv.padding + self.offset[..., row, column].transpose(2, 0, 1)
        cells = np.column_stack([column, row])[:, None] + (steps / self.conv.stride)[..., ::-1]
        return cells * self.pitch, self.mask[:, row, column].T


def _trace(layers: list[_Layer], point: Points) -> Sampling | None:
    """Follow the cell nearest to `point` in the last layer back through the others."""
    if not layers:
        return None
    origin = np.rint(point / layers[-1].pitch) * layers[-1].pitch
    points, weights = origin[None], np.ones(1)
    for layer in reversed(layers):
        sampled, masks = layer.sample(points)
        points, weights = sampled.reshape(-1, 2), (weights[:, None] * masks).ravel()
    return Sampling(origin, points, weights)


def _array(tensor: Tensor) -> Points:
    return tensor.double().cpu().numpy()


class Probe:
    """Runs a Detectron2 model, in eval mode, on one image. Parts that it lacks give nothing."""

    def __init__(self, model: nn.Module, image: Pixels, image_format: str = "RGB") -> None:
        self.level_weights: dict[str, Points] = {}
        self._scale = getattr(model, "input_scale", 1.0)
        self._side = max(image.shape[:2]) * self._scale
        self._head: HeadOutput | None = None
        self._backbone: list[_Layer] = []
        self._pyramid: list[_Layer] = []
        resnets = [module for module in model.modules() if isinstance(module, DCNResNet)]
        in_resnet = {module for resnet in resnets for module in resnet.modules()}
        hooks: list[tuple[nn.Module, Any]] = []
        for module in model.modules():
            if isinstance(module, DCNv2):
                layers = self._backbone if module in in_resnet else self._pyramid
                hooks.append((module, partial(self._record_layer, layers)))
            elif isinstance(module, VFNetHead):
                hooks.append((module, self._record_head))
            elif isinstance(module, ABFI):
                for name, level in zip(module.names, module.level_weights, strict=True):
                    hooks.append((level, partial(self._record_weights, name)))
        if hooks:
            with ExitStack() as stack, torch.no_grad():
                for module, hook in hooks:
                    stack.enter_context(module.register_forward_hook(hook))
                model([{"image": image_tensor(image, image_format)}])

    def _record_layer(self, layers: list[_Layer], conv: DCNv2, inputs: Any, _: Tensor) -> None:
        offset, mask = (_array(tensor[0]) for tensor in conv.sampling(inputs[0]))
        # Padding and rounding up only add cells, and strides are powers of two.
        stride = 2 ** math.ceil(math.log2(self._side / max(mask.shape[1:])) - 1e-6)
        offset = offset.reshape(-1, 2, *offset.shape[1:])
        layers.append(_Layer(conv, offset, mask, stride / self._scale))

    def _record_head(self, _: nn.Module, __: Any, output: HeadOutput) -> None:
        self._head = output

    def _record_weights(self, name: str, _: nn.Module, __: Any, weights: Tensor) -> None:
        self.level_weights[name] = _array(weights[0])

    def samplings(self, box: Points) -> dict[str, Sampling]:
        """For "backbone", "pyramid" and "head", the samples behind the ship in an XYXY box."""
        point, star = box.reshape(2, 2).mean(axis=0), None
        pitch = min((layer.pitch for layer in self._pyramid), default=0.0)
        if self._head is not None:
            star, pitch = self._best_star(self._head, box)
            point = star.origin
        finest = [layer for layer in self._backbone if layer.pitch == self._backbone[0].pitch]
        level = [layer for layer in self._pyramid if layer.pitch == pitch]
        found = {
            "backbone": _trace(finest[-TRACED_LAYERS:], point),
            "pyramid": _trace(level, point),
            "head": star,
        }
        return {part: sampling for part, sampling in found.items() if sampling}

    def _best_star(self, output: HeadOutput, box: Points) -> tuple[Sampling, float]:
        """The star of the best-scoring point on the ship, and the pitch of its level."""
        cells = [
            np.indices((height, width)).reshape(2, -1)[::-1].T for height, width, _ in output.levels
        ]
        pitches = [level.stride / self._scale for level in output.levels]
        pitch = np.repeat(pitches, [len(level) for level in cells])
        points = np.concatenate(cells) * pitch[:, None]
        outside = np.abs(points - points.clip(box[:2], box[2:])).sum(axis=1)
        best = np.lexsort((-_array(output.logits[0].amax(dim=1)), outside))[0]
        x, y = points[best]
        first = output.first_boxes[0, best]
        if output.gaussians is None:
            left, top, right, bottom = _array(first) / self._scale
            star = np.array([(u, v) for v in (top, y, bottom) for u in (left, x, right)])
        else:
            ends = rotated_corners(_array(gaussians.decode(first))) / self._scale
            star = np.vstack([ends, (ends + np.roll(ends, 1, axis=0)) / 2, (x, y)])
        return Sampling(points[best], star, np.ones(len(star))), pitch[best]

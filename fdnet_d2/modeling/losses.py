"""VFNet's losses: varifocal on the scores, GIoU on the first and the refined boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
import torch.distributed as dist
import torch.nn.functional as F
from detectron2.utils.comm import get_world_size
from torch import Tensor

from fdnet_d2.modeling.assigner import ATSSAssigner, points_within
from fdnet_d2.modeling.head import HeadOutput
from fdnet_d2.modeling.overlaps import EPSILON, iou_and_giou


class Targets(NamedTuple):
    """One image's labels. Points in `ignored` boxes are neither positives nor background."""

    boxes: Tensor
    classes: Tensor
    ignored: Tensor
    rotated: Tensor | None = None


def varifocal_loss(logits: Tensor, targets: Tensor, alpha: float, gamma: float) -> Tensor:
    """Not reduced. A target is the IoU on a positive, and zero on background."""
    weight = torch.where(targets > 0, targets, alpha * logits.sigmoid().pow(gamma))
    return F.binary_cross_entropy_with_logits(logits, targets, reduction="none") * weight


def _share_of_all_ranks(sums: Tensor) -> Tensor:
    """Divisors under which DDP's mean gradient equals one process's on the whole batch."""
    if get_world_size() > 1:
        dist.all_reduce(sums)
    return sums.clamp(min=1) / get_world_size()


@dataclass(frozen=True)
class VFNetLoss:
    assigner: ATSSAssigner = field(default_factory=ATSSAssigner)
    alpha: float = 0.75
    gamma: float = 2.0
    box_weights: tuple[float, float] = (1.5, 2.0)

    def _box_terms(
        self, found: list[Tensor], wanted: Tensor, plain: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The IoU and the loss of the positives' first and refined boxes, each (2, positives)."""
        overlap, giou = iou_and_giou(torch.stack(found), wanted)
        return overlap.detach(), 1 - giou

    def _wanted(self, image: Targets) -> Tensor:
        return image.boxes

    def __call__(self, output: HeadOutput, targets: Sequence[Targets]) -> dict[str, Tensor]:
        ships = torch.cat([self._wanted(image) for image in targets])
        plain = torch.cat([image.boxes for image in targets])
        classes = torch.cat([image.classes for image in targets])
        image_of_box = torch.cat([torch.full_like(t.classes, i) for i, t in enumerate(targets)])
        point, ship = self.assigner(output.levels, ships, image_of_box)

        # With no positives these are empty but still in the graph, so that DDP does not hang.
        predicted = (output.first_boxes, output.gaussians, output.boxes)
        found = [boxes.flatten(0, 1)[point] for boxes in predicted if boxes is not None]
        overlap, distances = self._box_terms(found, ships[ship], plain[ship])
        quality = overlap.clamp(min=EPSILON)
        sums = torch.cat([quality.new_full((1,), len(point)), quality.sum(dim=1)])
        divisors = _share_of_all_ranks(sums)
        box_losses = (distances * quality).sum(dim=1) / divisors[1:]

        logits = output.logits.flatten(0, 1)
        wanted = torch.zeros_like(logits)
        wanted[point, classes[ship]] = quality[1]
        score_loss = varifocal_loss(logits, wanted, self.alpha, self.gamma).sum(dim=1)
        if any(len(image.ignored) for image in targets):
            ignored = torch.cat([points_within(output.levels, t.ignored) for t in targets])
            score_loss = score_loss.masked_fill(ignored.index_fill(0, point, False), 0)
        return {
            "loss_cls": score_loss.sum() / divisors[0],
            "loss_box": box_losses[0] * self.box_weights[0],
            "loss_box_refined": box_losses[1] * self.box_weights[1],
        }

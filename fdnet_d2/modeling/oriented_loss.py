"""VFNet's losses for rotated boxes: ProbIoU on the boxes, and their exact IoU as the score."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fdnet_d2.modeling import gaussians
from fdnet_d2.modeling.losses import Targets, VFNetLoss
from fdnet_d2.modeling.overlaps import iou_and_giou

PLAIN_BOX_SHARE = 0.25


@dataclass(frozen=True)
class OrientedLoss(VFNetLoss):
    """For `OrientedHead`. Its plain box's GIoU loss counts towards the refined box's."""

    def _wanted(self, image: Targets) -> Tensor:
        if image.rotated is None:
            raise ValueError("An oriented model needs gt_rotated_boxes, as FDNetMapper makes them")
        return image.rotated

    def _box_terms(
        self, found: list[Tensor], wanted: Tensor, plain: Tensor
    ) -> tuple[Tensor, Tensor]:
        from fdnet_d2.geometry.overlaps import rotated_iou

        codes = torch.stack(found[:2])
        pairs = gaussians.decode(codes.detach()).flatten(0, 1), wanted.repeat(2, 1)
        overlap = codes.new_tensor(rotated_iou(*(side.cpu().numpy() for side in pairs)))
        first, refined = gaussians.probiou_loss(codes, gaussians.encode(wanted))
        _, giou = iou_and_giou(found[2], plain)
        return overlap.view(2, -1), torch.stack([first, refined + PLAIN_BOX_SHARE * (1 - giou)])

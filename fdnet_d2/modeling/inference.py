"""From the head's output to one image's detections. The plain path also traces for export."""

from typing import NamedTuple

import torch
from detectron2.modeling import detector_postprocess
from detectron2.structures import Boxes, Instances, RotatedBoxes
from torch import Tensor
from torchvision.ops import nms

from fdnet_d2.modeling import gaussians
from fdnet_d2.modeling.head import HeadOutput, Level

PAPER_CANDIDATES_PER_LEVEL = 1000
PAPER_DETECTIONS = 100

Size = tuple[int, int]  # height, width


class Found(NamedTuple):
    boxes: Tensor
    scores: Tensor
    classes: Tensor
    rotated: Tensor | None

    def suppressed(self, limit: float, size: Size) -> "Found":
        """What no better detection of its class overlaps by more than `limit`, best first."""
        if self.rotated is None:
            # Side by side, the classes cannot suppress each other.
            kept = nms(self.boxes + self.classes[:, None] * (size[0] + size[1]), self.scores, limit)
        else:
            from fdnet_d2.geometry.overlaps import rotated_nms

            boxes, scores, classes = (x.numpy(force=True) for x in (self.rotated, *self[1:3]))
            kept = self.classes.new_tensor(rotated_nms(boxes, scores, classes, limit))
        kept = kept[(self.boxes[kept, 2:] - self.boxes[kept, :2]).amin(dim=1) > 0]
        rotated = None if self.rotated is None else self.rotated[kept]
        return Found(self.boxes[kept], self.scores[kept], self.classes[kept], rotated)

    def as_instances(self, size: Size, wanted_size: Size) -> Instances:
        found = Instances(
            size, pred_boxes=Boxes(self.boxes), scores=self.scores, pred_classes=self.classes
        )
        if self.rotated is not None:
            found.pred_rotated_boxes = RotatedBoxes(self.rotated)
            found.pred_rotated_boxes.scale(wanted_size[1] / size[1], wanted_size[0] / size[0])
        return detector_postprocess(found, *wanted_size)


def candidates(
    output: HeadOutput, image: int, scores: Tensor, kept: Tensor, input_scale: float, size: Size
) -> Found:
    """The `kept` of an image's (points, classes) `scores`, in its own pixels and within it."""
    point, classes = kept.nonzero().unbind(1)
    sides = (output.boxes[image, point] / input_scale).unbind(1)
    boxes = torch.stack([x.clamp(0, n) for x, n in zip(sides, size[::-1] * 2, strict=True)], dim=1)
    rotated = None
    if output.gaussians is not None:
        rotated = scaled(gaussians.decode(output.gaussians[image, point]), 1 / input_scale)
    return Found(boxes, scores[point, classes], classes, rotated)


def scaled(rotated: Tensor, scale: float) -> Tensor:
    return torch.cat([rotated[:, :4] * scale, rotated[:, 4:]], dim=1)


def top_of_each_level(scores: Tensor, levels: list[Level]) -> Tensor:
    """`scores` with zeros for all that VFNet's cap on a level's candidates drops."""
    kept = []
    for level_scores in scores.split([level.height * level.width for level in levels]):
        flat = level_scores.flatten()
        values, index = flat.topk(min(PAPER_CANDIDATES_PER_LEVEL, len(flat)))
        kept.append(torch.zeros_like(flat).scatter(0, index, values).view_as(level_scores))
    return torch.cat(kept)

"""FD-Net as a Detectron2 meta-architecture.

N = images, R = points of all levels, K = classes.
"""

import gc
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY, Backbone, build_backbone
from detectron2.structures import ImageList, Instances
from torch import Tensor, nn

from fdnet_d2.modeling import inference
from fdnet_d2.modeling.assigner import ATSSAssigner
from fdnet_d2.modeling.cuda_graph import CapturedDense
from fdnet_d2.modeling.head import HeadOutput, VFNetHead
from fdnet_d2.modeling.losses import Targets, VFNetLoss
from fdnet_d2.modeling.oriented_head import OrientedHead
from fdnet_d2.modeling.oriented_loss import OrientedLoss
from fdnet_d2.modeling.precision import autocast
from fdnet_d2.ops import backends
from fdnet_d2.ops.allocator import keep_freed_memory


@META_ARCH_REGISTRY.register()
class FDNet(nn.Module):
    """Takes and gives what Detectron2's detectors do, with no cap on the detections.

    A training input may hold "ignore_boxes". With `paper_protocol` set, an output also holds
    "paper_instances". `input_scale` enlarges images inside the model, for small ships.
    With an `OrientedHead`, instances also have `gt_rotated_boxes` or `pred_rotated_boxes`.
    """

    pixel_mean: Tensor
    pixel_std: Tensor

    @configurable
    def __init__(
        self,
        *,
        backbone: Backbone,
        head: VFNetHead,
        loss: VFNetLoss | None = None,
        in_features: Sequence[str] = ("p3", "p4", "p5", "p6", "p7"),
        pixel_mean: Sequence[float] = (123.675, 116.28, 103.53),
        pixel_std: Sequence[float] = (58.395, 57.12, 57.375),
        input_scale: float = 1.0,
        precision: str = "auto",
        score_threshold: float = 0.05,
        nms_threshold: float = 0.6,
    ) -> None:
        super().__init__()
        keep_freed_memory()
        self.backbone, self.head, self.oriented = backbone, head, isinstance(head, OrientedHead)
        self.loss = loss or (OrientedLoss() if self.oriented else VFNetLoss())
        self.in_features, self.input_scale, self.precision = in_features, input_scale, precision
        self.score_threshold, self.nms_threshold = score_threshold, nms_threshold
        self.paper_protocol = False
        self._captured: CapturedDense | None = None
        self.register_buffer("pixel_mean", torch.tensor(pixel_mean).view(-1, 1, 1), False)
        self.register_buffer("pixel_std", torch.tensor(pixel_std).view(-1, 1, 1), False)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        own, backbone = cfg.MODEL.VFNET, build_backbone(cfg)
        shapes = [backbone.output_shape()[name] for name in own.IN_FEATURES]
        head = (OrientedHead if own.ORIENTED else VFNetHead)(
            channels=shapes[0].channels,
            num_classes=own.NUM_CLASSES,
            strides=[shape.stride for shape in shapes],
            num_convs=own.NUM_CONVS,
            box_strides=own.BOX_STRIDES,
            group_norm=own.GROUP_NORM,
        )
        assigner = ATSSAssigner(
            own.ANCHOR_STRIDES, own.CANDIDATES_PER_LEVEL, own.POSITIVE_FOR_EVERY_SHIP
        )
        settings = (assigner, own.VARIFOCAL_ALPHA, own.VARIFOCAL_GAMMA, own.BOX_LOSS_WEIGHTS)
        return {
            "backbone": backbone,
            "head": head,
            "loss": (OrientedLoss if own.ORIENTED else VFNetLoss)(*settings),
            "in_features": own.IN_FEATURES,
            "pixel_mean": cfg.MODEL.PIXEL_MEAN,
            "pixel_std": cfg.MODEL.PIXEL_STD,
            "input_scale": own.INPUT_SCALE,
            "precision": cfg.MODEL.PRECISION,
            "score_threshold": own.SCORE_THRESH_TEST,
            "nms_threshold": own.ROTATED_NMS_THRESH_TEST if own.ORIENTED else own.NMS_THRESH_TEST,
        }

    @property
    def device(self) -> torch.device:
        return self.pixel_mean.device

    def normalise(self, images: Tensor) -> Tensor:
        """RGB images (N, 3, H, W) of 0 to 255, as the network takes them: scaled and padded."""
        images = (images.to(self.device) - self.pixel_mean) / self.pixel_std
        if self.input_scale != 1:
            images = F.interpolate(images, scale_factor=self.input_scale, mode="bilinear")
        multiple = max(self.backbone.size_divisibility, 1)
        height, width = images.shape[-2:]
        padded_height, padded_width = (
            (n + multiple - 1) // multiple * multiple for n in (height, width)
        )
        return F.pad(images, (0, padded_width - width, 0, padded_height - height))

    def dense(self, normalised: Tensor) -> HeadOutput:
        """A score and a box for every point, in the pixels of the enlarged images."""
        with autocast(self.precision, self.device):
            features = self.backbone(normalised.contiguous(memory_format=torch.channels_last))
            return self.head([features[name] for name in self.in_features])

    @contextmanager
    def captured(self, images: int, side: int) -> Iterator[None]:
        """Within this, training batches of that size replay CUDA graphs, where they can."""
        example = self.normalise(torch.zeros(images, 3, side, side))
        # The portable operator's backward pass waits for the GPU, which cannot be recorded.
        if backends.choose(example, self.head.box_star.weight, 1) == "triton":
            self._captured = CapturedDense(self.dense, self.children(), example)
        try:
            yield
        finally:
            if self._captured:
                self._captured = None
                gc.collect()  # torch leaves the graphs, and all their memory, in reference cycles

    def _losses(self, batched_inputs: Sequence[dict[str, Any]]) -> dict[str, Tensor]:
        # Copies from the host wait for the GPU, so they all come before the network.
        targets = [self._targets(sample) for sample in batched_inputs]
        images = [sample["image"].to(self.device) for sample in batched_inputs]
        if len({image.shape for image in images}) == 1:
            batch = self.normalise(torch.stack(images))
        else:
            batch = ImageList.from_tensors([self.normalise(x[None])[0] for x in images]).tensor
        if self._captured and self._captured.shape == batch.shape:
            return self.loss(self._captured(batch), targets)
        return self.loss(self.dense(batch), targets)

    def forward(self, batched_inputs: Sequence[dict[str, Any]]) -> Any:
        if self.training:
            return self._losses(batched_inputs)
        images = [self.normalise(sample["image"][None]) for sample in batched_inputs]
        # Padding enters GroupNorm and ABFI's averages, so only images of one size share a batch.
        same_size = defaultdict(list)
        for index, image in enumerate(images):
            same_size[image.shape].append(index)
        results = {}
        for indices in same_size.values():
            output = self.dense(torch.cat([images[index] for index in indices]))
            for place, index in enumerate(indices):
                results[index] = self._result(batched_inputs[index], output, place)
        return [results[index] for index in range(len(images))]

    def _targets(self, sample: dict[str, Any]) -> Targets:
        ships, scale = sample["instances"].to(self.device), self.input_scale
        boxes, rotated = ships.gt_boxes.tensor, None
        ignored = sample["ignore_boxes"].tensor if "ignore_boxes" in sample else boxes[:0]
        if ships.has("gt_rotated_boxes"):
            rotated = inference.scaled(ships.gt_rotated_boxes.tensor, scale)
        return Targets(boxes * scale, ships.gt_classes, ignored.to(self.device) * scale, rotated)

    def _result(
        self, sample: dict[str, Any], output: HeadOutput, image: int
    ) -> dict[str, Instances]:
        size = sample["image"].shape[-2], sample["image"].shape[-1]
        wanted_size = sample.get("height", size[0]), sample.get("width", size[1])

        def detections(scores: Tensor) -> Instances:
            kept = scores > self.score_threshold
            found = inference.candidates(output, image, scores, kept, self.input_scale, size)
            return found.suppressed(self.nms_threshold, size).as_instances(size, wanted_size)

        scores = output.logits[image].sigmoid()
        result = {"instances": detections(scores)}
        if self.paper_protocol:
            capped = detections(inference.top_of_each_level(scores, output.levels))
            result["paper_instances"] = capped[: inference.PAPER_DETECTIONS]
        return result

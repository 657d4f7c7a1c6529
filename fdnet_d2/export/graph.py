"""The computation that an exported file holds."""

import copy

from torch import Tensor, nn

from fdnet_d2.modeling import FDNet
from fdnet_d2.modeling.inference import candidates


class DetectionGraph(nn.Module):
    """From a uint8 (H, W, 3) RGB image and a threshold to boxes, scores and classes, in fp32.

    An oriented model also gives rotated boxes, and leaves their suppression to its caller.
    """

    def __init__(self, model: FDNet, image_format: str) -> None:
        super().__init__()
        self.model = copy.deepcopy(model).cpu().requires_grad_(False)
        self.model.precision = "fp32"
        self.takes_bgr = image_format == "BGR"
        self.eval()

    def forward(self, image: Tensor, threshold: Tensor) -> tuple[Tensor, ...]:
        planes = image.permute(2, 0, 1)[None].float()
        output = self.model.dense(
            self.model.normalise(planes.flip(1) if self.takes_bgr else planes)
        )
        scores, size = output.logits[0].sigmoid(), (image.shape[0], image.shape[1])
        found = candidates(output, 0, scores, scores >= threshold, self.model.input_scale, size)
        if found.rotated is not None:
            return *found[:3], found.rotated
        return found.suppressed(self.model.nms_threshold, size)[:3]

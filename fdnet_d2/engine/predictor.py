"""A run's PyTorch model as a tile detector."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from fdnet_d2.data.records import image_tensor
from fdnet_d2.engine.run import Run
from fdnet_d2.geometry.rotated import rotated_corners
from fdnet_d2.modeling import FDNet
from fdnet_d2.scenes.tile_detector import Detections, ModelDescription


@contextmanager
def _threshold_set_to(model: nn.Module, threshold: float) -> Iterator[None]:
    # FD-Net's name for it, then RetinaNet's and Faster R-CNN's.
    names = ("score_threshold", "test_score_thresh")
    before = [
        (m, name, vars(m)[name]) for m in model.modules() for name in names if name in vars(m)
    ]
    try:
        for module, name, _ in before:
            setattr(module, name, threshold)
        yield
    finally:
        for module, name, value in before:
            setattr(module, name, value)


class TorchTileDetector:
    def __init__(self, model: nn.Module, description: ModelDescription, image_format: str) -> None:
        self.model, self.description, self.image_format = model, description, image_format

    @torch.no_grad()
    def __call__(self, tile: NDArray[np.uint8], threshold: float) -> Detections:
        # The models keep what is above their threshold, and we keep what equals it too.
        below = float(np.nextafter(np.float32(threshold), np.float32(0)))
        with _threshold_set_to(self.model, below):
            found = self.model([{"image": image_tensor(tile, self.image_format)}])[0]["instances"]
        found = found.to("cpu")
        columns = (found.pred_boxes.tensor, found.scores, found.pred_classes)
        rotated = found.get_fields().get("pred_rotated_boxes")
        outlines = None if rotated is None else rotated_corners(rotated.tensor.numpy())
        boxes, scores, classes = (column.numpy() for column in columns)
        return Detections(boxes, scores, classes, outlines)


def describe(model: nn.Module, classes: Sequence[str], threshold: float) -> ModelDescription:
    rotated_nms = model.nms_threshold if isinstance(model, FDNet) and model.oriented else None
    return ModelDescription(tuple(classes), threshold, rotated_nms=rotated_nms)


def load_tile_detector(run_folder: str | Path) -> TorchTileDetector:
    run = Run.open(run_folder)
    model = run.load_model()
    description = describe(model, run.classes, run.threshold)
    return TorchTileDetector(model, description, run.cfg.INPUT.FORMAT)

"""Tracing a model and writing the file."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch
from numpy.typing import NDArray
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript.rewriter import rewrite
from torch import nn
from torch.export import Dim

from fdnet_d2.errors import FDNetError
from fdnet_d2.export.graph import DetectionGraph
from fdnet_d2.export.int8 import quantize
from fdnet_d2.export.operators import OPSET, TRANSLATIONS
from fdnet_d2.export.rewrites import RULES
from fdnet_d2.files import atomic_path
from fdnet_d2.modeling import FDNet
from fdnet_d2.scenes.tile_detector import METADATA_KEY, ModelDescription

# Large enough that no level is one cell wide, which tracing would take for a constant.
EXAMPLE_SHAPE = (1400, 1800, 3)


def export_onnx(
    model: nn.Module,
    description: ModelDescription,
    path: str | Path,
    image_format: str = "RGB",
    int8_examples: Sequence[NDArray[np.uint8]] | None = None,
) -> None:
    """Write a file for `fdnet detect`. It takes RGB, whichever `image_format` the model takes.

    With some RGB images as `int8_examples`, its plain convolutions work in 8 bits.
    """
    path = Path(path)
    if path.suffix.lower() != ".onnx":
        raise FDNetError(f"{path} does not end in .onnx. Give a name such as model.onnx.")
    if not isinstance(model, FDNet):
        raise FDNetError(
            f"Cannot write {path}: the model is a {type(model).__name__}, and only FD-Net and "
            "VFNet can be exported. Give `fdnet detect` the run's folder instead."
        )
    with atomic_path(path) as partial:
        partial.touch()  # fail before the slow part
        exported = rewrite(_translate(DetectionGraph(model, image_format)), RULES)
        # Each node carries a stack trace, with the paths of the machine that exported it.
        ClearMetadataAndDocStringPass()(exported)
        exported.metadata_props[METADATA_KEY] = description.to_json()
        proto = ir.to_proto(exported)
        if int8_examples:
            proto = quantize(proto, int8_examples)
        partial.write_bytes(proto.SerializeToString())


def _translate(graph: DetectionGraph) -> ir.Model:
    example = torch.zeros(EXAMPLE_SHAPE, dtype=torch.uint8), torch.tensor(0.5)
    with _quiet_exporter():
        # Traced apart from torch.onnx, deformable convolution stays one operator.
        sizes = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}, None
        program = torch.onnx.export(
            torch.export.export(graph, example, dynamic_shapes=sizes),
            input_names=["image", "threshold"],
            output_names=["boxes", "scores", "classes", *["rotated"] * graph.model.oriented],
            dynamic_shapes=({0: "height", 1: "width"}, None),  # only names them
            opset_version=OPSET,
            custom_translation_table=TRANSLATIONS,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    return program.model


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """torch.onnx warns about its own and torchvision's code, which a user can do nothing about."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        logger.setLevel(level)

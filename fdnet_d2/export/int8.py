"""The plain convolutions of an exported file in 8 bits, which is several times as fast on a CPU."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

# Narrower layers predict boxes, which 256 steps would blur. So would they the scores.
FEWEST_CHANNELS = 16
_SCORE_KERNEL = "head.score.weight"
_BETWEEN_CONVOLUTIONS = ("Add", "MaxPool", "Relu")


class _Examples(CalibrationDataReader):
    def __init__(self, images: Iterable[NDArray[np.uint8]]) -> None:
        self._inputs: Iterator[dict[str, NDArray[np.generic]]]
        self._inputs = ({"image": x, "threshold": np.ones((), np.float32)} for x in images)

    def get_next(self) -> dict[str, NDArray[np.generic]] | None:
        return next(self._inputs, None)


def _nodes_to_quantize(graph: onnx.GraphProto) -> Iterator[str]:
    """Wide convolutions, and what joins them, so that maps stay in 8 bits from one to the next."""
    shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
    quantized: set[str] = set()
    for node in graph.node:
        is_wide = node.op_type == "Conv" and shapes[node.input[1]][0] >= FEWEST_CHANNELS
        is_wide = is_wide and not node.input[1].endswith(_SCORE_KERNEL)
        if is_wide or (node.op_type in _BETWEEN_CONVOLUTIONS and quantized >= set(node.input)):
            quantized.update(node.output)
            yield node.name


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantizer asks for a preparation that the exporter has done, on the root logger."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def quantize(model: onnx.ModelProto, images: Iterable[NDArray[np.uint8]]) -> onnx.ModelProto:
    """Each map's 256 steps span the values that it takes on `images`."""
    with tempfile.TemporaryDirectory() as folder, _without_advice():
        source, result = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantize_static(
            source,
            result,
            _Examples(images),
            op_types_to_quantize=["Conv", *_BETWEEN_CONVOLUTIONS],
            nodes_to_quantize=list(_nodes_to_quantize(model.graph)),
            activation_type=QuantType.QUInt8,
            per_channel=True,
            # With all 8 bits of the weights, sums overflow on x86 processors without VNNI.
            reduce_range=True,
        )
        return onnx.load(result)

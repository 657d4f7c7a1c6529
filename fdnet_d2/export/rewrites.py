"""Changes to the translated graph, each a pattern and what replaces it."""

from typing import Any

import numpy as np
import onnx_ir as ir
from onnxscript.rewriter import RewriteRuleClassBase


class FoldNorm(RewriteRuleClassBase):
    """Batch norm into the deformable convolution before it, as torch.onnx does for plain ones."""

    def pattern(self, op: Any, x: Any, weight: Any, offset: Any, mask: Any) -> Any:
        conv = op.DeformConv(x, weight, offset, None, mask, _outputs=["conv"])
        return op.BatchNormalization(conv, _allow_other_inputs=True, _outputs=["norm"])

    def rewrite(
        self, op: Any, x: Any, weight: Any, offset: Any, mask: Any, conv: Any, norm: Any
    ) -> Any:
        node = norm.producer()
        scale, shift, mean, variance = (value.const_value.numpy() for value in node.inputs[1:])
        gain = scale / np.sqrt(variance + node.attributes.get_float("epsilon", 1e-5))
        kernel = weight.const_value.numpy() * gain[:, None, None, None]
        weight = op.initializer(ir.tensor(kernel), name=f"{norm.name}.weight")
        bias = op.initializer(ir.tensor(shift - mean * gain), name=f"{norm.name}.bias")
        return op.DeformConv(x, weight, offset, bias, mask, **conv.producer().attributes)


class EnlargeAsPyTorch(RewriteRuleClassBase):
    """Resize divides by a ratio where PyTorch multiplies, and at some sizes picks another cell."""

    def pattern(self, op: Any, x: Any, sizes: Any) -> Any:
        return op.Resize(x, None, None, sizes, mode="nearest")

    def rewrite(self, op: Any, x: Any, sizes: Any) -> Any:
        old, new = (op.Cast(shape, to=ir.DataType.FLOAT) for shape in (op.Shape(x), sizes))
        for axis in (3, 2):  # the slow one first, while the map is small
            before, after = (op.Gather(shape, op.Constant(value_int=axis)) for shape in (old, new))
            cells = op.Range(op.Constant(value_float=0.0), after, op.Constant(value_float=1.0))
            sources = op.Cast(op.Mul(cells, op.Div(before, after)), to=ir.DataType.INT64)
            x = op.Gather(x, sources, axis=axis)
        return x


class NormaliseInOnePass(RewriteRuleClassBase):
    """An 8-bit graph would subtract and divide channels-last, three values at a time."""

    def pattern(self, op: Any, image: Any, mean: Any, deviation: Any) -> Any:
        return op.Div(op.Sub(image, mean), deviation)

    def check(self, context: Any, image: Any, mean: Any, deviation: Any) -> Any:
        return mean.name.endswith("pixel_mean")

    def rewrite(self, op: Any, image: Any, mean: Any, deviation: Any) -> Any:
        means, deviations = (value.const_value.numpy().ravel() for value in (mean, deviation))
        settings = np.ones_like(means), np.zeros_like(means), means, deviations**2
        inputs = (op.initializer(ir.tensor(x), name=f"pixel.{n}") for n, x in enumerate(settings))
        return op.BatchNormalization(image, *inputs, epsilon=0.0)


RULES = [FoldNorm.rule(), NormaliseInOnePass.rule(), EnlargeAsPyTorch.rule()]

"""Deformable convolution. Needs only torch; Numba and Triton make it faster."""

from fdnet_d2.ops.backends import use_backend
from fdnet_d2.ops.dcn import DCNv2, DeformConv2d
from fdnet_d2.ops.deform_conv import deform_conv2d
from fdnet_d2.ops.dense import Conv2d, GroupNormReLU, frozen_batch_norm

__all__ = [
    "Conv2d",
    "DCNv2",
    "DeformConv2d",
    "GroupNormReLU",
    "deform_conv2d",
    "frozen_batch_norm",
    "use_backend",
]

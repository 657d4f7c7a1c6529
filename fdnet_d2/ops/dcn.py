"""DCNv2, and the head's star layer. Both take `nn.Conv2d`'s arguments and load its weights."""

from typing import Any

import torch
from torch import Tensor, nn

from fdnet_d2.errors import FDNetError
from fdnet_d2.ops.deform_conv import deform_conv2d
from fdnet_d2.ops.dense import Conv2d


class _Deformable(nn.Conv2d):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.padding_mode != "zeros":
            raise FDNetError("A deformable convolution is zero outside the map: drop padding_mode.")

    def _convolve(self, input: Tensor, offset: Tensor, mask: Tensor | None) -> Tensor:
        geometry: Any = self.stride, self.padding, self.dilation
        stride, padding, dilation = geometry
        return deform_conv2d(input, offset, self.weight, self.bias, stride, padding, dilation, mask)


class DeformConv2d(_Deformable):
    """Samples where the caller's offsets say, like `torchvision.ops.DeformConv2d`."""

    def forward(  # type: ignore[override]
        self, input: Tensor, offset: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        return self._convolve(input, offset, mask)


class DCNv2(_Deformable):
    """Predicts its own offsets and masks. A fresh layer equals the plain convolution."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        taps = self.kernel_size[0] * self.kernel_size[1]
        geometry: Any = self.kernel_size, self.stride, self.padding, self.dilation
        self.offset = Conv2d(self.in_channels, 3 * taps, *geometry).to(self.weight)
        for parameter in self.offset.parameters():
            nn.init.zeros_(parameter)

    def sampling(self, input: Tensor) -> tuple[Tensor, Tensor]:
        """Offsets (N, 2K, H, W) as (dy, dx) pairs, and masks (N, K, H, W)."""
        predicted = self.offset(input)
        predicted = predicted.to(torch.promote_types(predicted.dtype, torch.float32))
        taps = predicted.shape[1] // 3
        offset, logit = predicted.split([2 * taps, taps], dim=1)
        # Twice the usual sigmoid, or ImageNet weights would start at half strength.
        return offset, 2 * logit.sigmoid()

    def forward(self, input: Tensor) -> Tensor:
        offset, mask = self.sampling(input)
        return self._convolve(input, offset, mask)

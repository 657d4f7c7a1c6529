"""Which calls the kernels can take. It is settled on import, where torch.compile need not look."""

import logging

import torch
import triton
from torch import Tensor
from torch.torch_version import TorchVersion

from fdnet_d2.ops.triton import kernels

logger = logging.getLogger(__name__)

_OLDEST_TRITON = "3.6"
_INTERPRETED = not isinstance(kernels.forward, triton.JITFunction)


def usable_gpus() -> list[int]:
    """NVIDIA's from Ampere on, provided that Triton works here."""
    gpus = range(
        torch.cuda.device_count() if torch.version.cuda and torch.cuda.is_available() else 0
    )
    if not (recent := [gpu for gpu in gpus if torch.cuda.get_device_capability(gpu) >= (8, 0)]):
        return []
    slower = "Deformable convolution takes its slower, portable path"
    if TorchVersion(triton.__version__) < _OLDEST_TRITON:
        logger.warning(
            "%s: it needs Triton %s, which comes with torch 2.10.", slower, _OLDEST_TRITON
        )
        return []
    try:
        triton.runtime.driver.active.get_current_target()
    except Exception as error:  # Triton builds its driver now, and can fail in many ways.
        logger.warning("%s: Triton needs a C compiler and Python's headers (%s).", slower, error)
        return []
    return recent


_GPUS = [] if _INTERPRETED else usable_gpus()


def supports(input: Tensor, weight: Tensor, offset_groups: int) -> bool:
    # The input's gradient is summed in no fixed order, and weights are addressed in 32 bits.
    if torch.are_deterministic_algorithms_enabled() or weight.numel() >= 2**31:
        return False
    if _INTERPRETED:
        return input.dtype in (torch.float32, torch.float16)  # NumPy has no bf16
    dtypes = (torch.float32, torch.float16, torch.bfloat16)
    return input.is_cuda and input.device.index in _GPUS and input.dtype in dtypes

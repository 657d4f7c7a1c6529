"""The pixels of Detectron2's dataset dicts."""

from typing import Any

import torch

from fdnet_d2.data.sample import Image
from fdnet_d2.errors import FDNetError
from fdnet_d2.rasters import open_scene, read_image

Record = dict[str, Any]

# Larger images are read by windows.
WHOLE_IMAGE_PIXELS = 2048 * 2048


def image_tensor(rgb: Image, image_format: str = "RGB") -> torch.Tensor:
    tensor = torch.from_numpy(rgb).permute(2, 0, 1)
    return tensor.flip(0) if image_format == "BGR" else tensor


def read_record(record: Record) -> Image:
    image = read_image(record["file_name"])
    _check_size(record, *image.shape[:2])
    return image


def read_window(record: Record, *window: int) -> Image:
    with open_scene(record["file_name"]) as scene:
        _check_size(record, scene.height, scene.width)
        return scene.read(*window)


def _check_size(record: Record, height: int, width: int) -> None:
    if (height, width) != (record["height"], record["width"]):
        raise FDNetError(
            f"{record['file_name']} is {width} x {height} px, but its labels are for "
            f"{record['width']} x {record['height']}. Restore the image or mend its labels."
        )

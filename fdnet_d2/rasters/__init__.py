"""Pixels from files, read one way for training and for detection."""

from fdnet_d2.rasters.grid import Window, tile_grid
from fdnet_d2.rasters.images import IMAGE_SUFFIXES, image_header, read_image
from fdnet_d2.rasters.scene import Scene, SceneInput, open_scene

__all__ = [
    "IMAGE_SUFFIXES",
    "Scene",
    "SceneInput",
    "Window",
    "image_header",
    "open_scene",
    "read_image",
    "tile_grid",
]

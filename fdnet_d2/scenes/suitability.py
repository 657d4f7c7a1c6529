"""Whether a scene is of the kind and the resolution that a model says it suits."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import rasterio

from fdnet_d2.errors import FDNetError
from fdnet_d2.rasters import open_scene
from fdnet_d2.rasters.bands import is_radar
from fdnet_d2.rasters.sources import open_dataset
from fdnet_d2.scenes.tile_detector import ModelDescription

COARSEST_GSD = 100.0
# A little finer than the model's range is not worth the blur of resampling.
FAR_FINER = 0.8

logger = logging.getLogger(__name__)


def suited_gsd(name: str, metres: float, model: ModelDescription) -> float | None:
    """What to resample a scene to, if anything."""
    if model.gsd_range is None:
        return None
    finest, coarsest = model.gsd_range
    if metres > COARSEST_GSD:
        raise FDNetError(
            f"{name} has {metres:.0f} m a pixel. Above {COARSEST_GSD:.0f} m a ship is too small "
            f"to show. Use a finer scene: the model suits {model.suits}."
        )
    if metres > coarsest * 1.05:
        logger.warning(
            "%s has %.3g m a pixel, and the model suits %s. It will miss ships under about %.0f m.",
            *(name, metres, model.suits, 10 * metres),
        )
    return finest if metres < FAR_FINER * finest else None


def warn_of_radar(dataset: rasterio.DatasetReader | None, model: ModelDescription) -> None:
    if dataset is not None and model.sensor == "optical" and _looks_like_radar(dataset):
        logger.warning(
            "%s looks like radar, and the model is optical: use --model sar.", dataset.name
        )


def are_radar(scenes: Iterable[str | Path]) -> bool:
    """Whether all that can be read say that they are radar. Some and not others is an error."""
    examples, grey = {}, []
    for scene in scenes:
        with suppress(FDNetError), open_dataset(scene) as dataset:
            examples[_looks_like_radar(dataset)] = scene
            grey += [scene] * (dataset.count < 3 and dataset.crs is not None)
    if len(examples) == 2:
        raise FDNetError(
            f"{examples[True]} is radar, and {examples[False]} does not say so. Search each kind "
            "apart, or choose for all with --model sar or --model optical."
        )
    if grey and False in examples:
        # Speckle would be a sign, but dark water in optical scenes is often as noisy.
        logger.warning("%s is grey, and is taken for optical. For radar, add --model sar.", grey[0])
    return True in examples


def _looks_like_radar(dataset: rasterio.DatasetReader) -> bool:
    """By its names, or by values in decibels."""
    if is_radar(dataset):
        return True
    if dataset.count > 2 or (dataset.dtypes[0].startswith("u") and dataset.offsets[0] >= 0):
        return False
    with open_scene(dataset.name) as scene:
        return scene.scaling.unit == "decibels"

"""A run as an ONNX file."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from fdnet_d2.data.loader import TrainLoader
from fdnet_d2.data.mapper import FDNetMapper
from fdnet_d2.data.sample import Image
from fdnet_d2.engine.datasets import Datasets
from fdnet_d2.engine.predictor import load_tile_detector
from fdnet_d2.engine.run import Run
from fdnet_d2.errors import FDNetError
from fdnet_d2.export import export_onnx

INT8_EXAMPLES = 64


def export_run(folder: Path, path: Path, int8: bool = False, **described: Any) -> None:
    """`described` replaces fields of the model's description."""
    detector = load_tile_detector(folder)
    examples = list(_training_samples(Run.open(folder))) if int8 else None
    description = replace(detector.description, **described)
    export_onnx(detector.model, description, path, detector.image_format, examples)


def _training_samples(run: Run) -> Iterator[Image]:
    if run.data and not Path(run.data).exists():
        raise FDNetError(
            f"--int8 measures the model on its training images, and {run.data} is gone. "
            "Put that folder back, or leave --int8 out."
        )
    records = Datasets.from_config(run.cfg, run.classes).training_records(skip_empty=False)
    loader = TrainLoader(FDNetMapper(run.cfg, records), batch_size=1, seed=0)
    return (loader.sample(number).image for number in range(INT8_EXAMPLES))

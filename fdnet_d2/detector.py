"""Finding ships in scenes with a trained run or an exported model."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypedDict, Unpack
from uuid import uuid4

from fdnet_d2 import ready
from fdnet_d2.errors import FDNetError, require_training
from fdnet_d2.rasters import SceneInput
from fdnet_d2.scenes.aoi import AreaOfInterest
from fdnet_d2.scenes.finding import find_scenes
from fdnet_d2.scenes.fingerprints import fingerprint
from fdnet_d2.scenes.job import JobResult, run_job
from fdnet_d2.scenes.options import Options
from fdnet_d2.scenes.plan import Plan
from fdnet_d2.scenes.progress import progress_bars
from fdnet_d2.scenes.scan import scan
from fdnet_d2.scenes.searchers import LocalSearcher, Searcher
from fdnet_d2.scenes.ships import Ships
from fdnet_d2.scenes.suitability import are_radar
from fdnet_d2.scenes.tile_detector import TileDetector


class OptionArguments(TypedDict, total=False):
    """The options of `fdnet detect`, under the same names. None is as good as leaving one out."""

    threshold: float | None
    aoi: str | Path | None
    min_length: float | None
    gsd: float | None
    bands: Sequence[int] | None
    tile: int | None
    overlap: int | None


class Detector:
    """`Detector().detect("scene.tif")`.

    `model` is a ready model ("optical" or "sar"), a run's folder, an ONNX file from `fdnet export`,
    or any `TileDetector`. With none, it is "optical", or "sar" for scenes that say they are radar.
    """

    def __init__(self, model: str | Path | TileDetector | None = None) -> None:
        self._is_default = model is None
        self._source: Path | None = None
        if model is None or isinstance(model, str | Path):
            given = ready.FOLDER / "optical.onnx" if model is None else model
            path = ready.resolve(given, ".onnx").absolute()
            self._source = Path(path.name) if path.parent == ready.FOLDER else path
            run_files = sorted([*path.glob("*.pth"), *path.glob("*.yaml")])
            self._fingerprint = fingerprint(run_files or [path])
            model = open_tile_detector(path)
        else:
            self._fingerprint = uuid4().hex
        self.model = model

    def detect(
        self, scene: SceneInput, *, progress: bool = False, **options: Unpack[OptionArguments]
    ) -> Ships:
        """The ships in a file, or in an array: (height, width) or (height, width, bands), RGB."""
        if self._is_default and isinstance(scene, str | Path) and are_radar([scene]):
            return self._for_radar.detect(scene, progress=progress, **options)
        plan = Plan(scene, self.model.description, _options(**options))
        with progress_bars(1, progress) as bars:
            ships = plan.finish(list(bars.track(plan, scan(self.model, plan))))
        return ships.at_least(plan.options.min_length)

    def detect_to_file(
        self,
        inputs: str | Path | Iterable[str | Path],
        output: str | Path,
        *,
        scheduler: str | None = None,
        progress: bool = False,
        **options: Unpack[OptionArguments],
    ) -> JobResult:
        """Search scenes and folders into one file. Unreadable scenes are listed in `failures`."""
        scenes = find_scenes([inputs] if isinstance(inputs, str | Path) else inputs)
        detector = self._for_radar if self._is_default and are_radar(scenes) else self
        model, known_by = detector.model.description, detector._fingerprint
        chosen = _options(**options)
        with detector._searcher(scheduler) as search:
            return run_job(scenes, Path(output), search, model, known_by, chosen, progress)

    @cached_property
    def _for_radar(self) -> "Detector":
        return Detector(ready.FOLDER / "sar.onnx")

    def _searcher(self, scheduler: str | None) -> AbstractContextManager[Searcher]:
        if scheduler is None:
            return nullcontext(LocalSearcher(self.model))
        if find_spec("distributed") is None:
            raise FDNetError("A scheduler needs Dask: pip install 'fdnet-d2[cluster]'")
        if self._source is None:
            raise FDNetError("Workers load the model themselves: give it as a run or an ONNX file.")
        from fdnet_d2.scenes.cluster import WorkerModel, cluster_searcher

        load = partial(_open_on_worker, self._source)
        return cluster_searcher(
            scheduler, WorkerModel(self.model.description, self._fingerprint, load)
        )


def _options(
    aoi: str | Path | None = None, bands: Sequence[int] | None = None, **numbers: Any
) -> Options:
    area = None if aoi is None else AreaOfInterest(aoi)
    return Options(aoi=area, bands=None if bands is None else tuple(bands), **numbers)


def _open_on_worker(source: Path, threads: int | None = None) -> TileDetector:
    """Only a ready model's path is relative: FD-Net may be installed elsewhere on the worker."""
    return open_tile_detector(ready.FOLDER / source, threads)


def open_tile_detector(model: str | Path, threads: int | None = None) -> TileDetector:
    """Each runtime is imported only if it is needed: an exported model runs without torch."""
    path = ready.resolve(model, ".onnx")
    if path.is_dir():
        require_training(". Or give --model the file that `fdnet export` makes of this run.")
        import torch

        from fdnet_d2.engine.predictor import load_tile_detector

        if threads:
            torch.set_num_threads(threads)
        return load_tile_detector(path)
    if path.is_file() and path.suffix.lower() == ".onnx":
        from fdnet_d2.scenes.onnx_detector import OnnxTileDetector

        return OnnxTileDetector(path, threads)
    raise FDNetError(
        f"{path} {'is not a model' if path.exists() else 'does not exist'}. Give the folder that "
        "`fdnet train` wrote, an .onnx file from `fdnet export`, or optical or sar."
    )

"""Finished scenes, kept beside the output until it is whole, so that a stopped job can go on."""

import hashlib
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from fdnet_d2.errors import FDNetError
from fdnet_d2.files import atomic_path
from fdnet_d2.scenes.plan import Plan
from fdnet_d2.scenes.ships import ARRAYS, Ships

FORMAT_VERSION = 1


class Journal:
    """An entry is found again only with the same scene, model, options and format version."""

    def __init__(self, output: Path, model_fingerprint: str) -> None:
        self._folder = output.with_name(f".{output.name}.progress")
        self._model_fingerprint = model_fingerprint
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FDNetError(
                f"Cannot write {output}: {error.strerror}. Choose a folder that you can write to."
            ) from error

    def load(self, plan: Plan) -> Ships | None:
        try:
            with np.load(self._entry(plan)) as stored:
                return plan.ships({name: stored[name] for name in ARRAYS})
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None

    def save(self, plan: Plan, ships: Ships) -> None:
        with atomic_path(self._entry(plan)) as partial:
            np.savez(partial, **{name: getattr(ships, name) for name in ARRAYS})

    def close(self, complete: bool) -> None:
        if complete or not any(self._folder.iterdir()):
            shutil.rmtree(self._folder, ignore_errors=True)

    def _entry(self, plan: Plan) -> Path:
        aoi = plan.options.aoi and plan.options.aoi.fingerprint
        options = replace(plan.options, aoi=None, threshold=plan.threshold)
        job = repr((self._model_fingerprint, plan.name, plan.fingerprint, options, aoi))
        return self._folder / f"v{FORMAT_VERSION}-{hashlib.sha256(job.encode()).hexdigest()}.npz"

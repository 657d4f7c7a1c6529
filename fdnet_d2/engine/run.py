"""The folder that a training run fills, and all that later commands need of it."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from detectron2.config import CfgNode
from torch import nn

from fdnet_d2.engine.configs import default_config, load_config, move_to
from fdnet_d2.engine.networks import load_model
from fdnet_d2.errors import FDNetError
from fdnet_d2.files import PARTIAL_PREFIX, check_version, write_atomically

FORMAT_VERSION = 1
MANIFEST, CONFIG, WEIGHTS = "run.json", "config.yaml", "model_final.pth"
CHECKPOINT, METRICS, LOG = "checkpoint.pth", "metrics.json", "log.txt"
EVALUATION = "evaluation"
_WRITTEN = (
    MANIFEST,
    CONFIG,
    WEIGHTS,
    CHECKPOINT,
    METRICS,
    LOG,
    EVALUATION,
    "report",
    "report.html",
)


@dataclass
class Run:
    """`images` is a digest of the training images' names. `data` is the folder that held them."""

    folder: Path
    classes: list[str] = field(default_factory=list)
    data: str = ""
    images: str = ""
    threshold: float = 0.5
    finished: bool = False

    @classmethod
    def open(cls, folder: str | Path) -> "Run":
        path = Path(folder).expanduser() / MANIFEST
        if not path.is_file():
            raise FDNetError(
                f"{folder} is not a run: it has no {MANIFEST}. Give the folder that training wrote."
            )
        try:
            stored = json.loads(path.read_bytes())
            check_version(path, stored.pop("format_version"), FORMAT_VERSION)
            return cls(path.parent, **stored)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise FDNetError(f"{path} is damaged ({error}). Restore it from a copy.") from error

    def save(self) -> None:
        stored = {"format_version": FORMAT_VERSION, **asdict(self)}
        del stored["folder"]
        write_atomically(self.folder / MANIFEST, json.dumps(stored, indent=2) + "\n")

    @cached_property
    def cfg(self) -> CfgNode:
        """The run's config, for the place where the folder is now and for this machine."""
        cfg = load_config(self.folder / CONFIG)
        cfg.OUTPUT_DIR = str(self.folder)
        move_to(cfg, default_config().MODEL.DEVICE)
        return cfg

    def load_model(self) -> nn.Module:
        if not (self.folder / WEIGHTS).is_file():
            raise FDNetError(
                f"{self.folder} has no {WEIGHTS}, so its training has not ended. "
                "Finish it with --resume."
            )
        return load_model(self.cfg, self.folder / WEIGHTS)


def check_unused(folder: Path, resume: bool) -> None:
    if (folder / MANIFEST).exists():
        if not resume:
            raise FDNetError(
                f"{folder} already holds a run. Add --resume to go on with it, or choose "
                "another folder."
            )
    elif taken := [name for name in _WRITTEN if (folder / name).exists()]:
        raise FDNetError(f"Training would overwrite {folder / taken[0]}. Choose another folder.")


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Hold the folder against other processes. The hold ends with this one, however it ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / ".lock").open("a")
    except OSError as error:
        raise FDNetError(
            f"Cannot write to {folder}: {error.strerror}. Choose a folder that you can write to."
        ) from error
    with lock:
        try:
            # Unlike flock, lockf is not inherited by data workers, which outlive a kill.
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError) as error:
            raise FDNetError(
                f"Another process is using {folder}. Wait for it, or choose another folder."
            ) from error
        for name in _WRITTEN:
            for leftover in folder.glob(f"{PARTIAL_PREFIX}*-{name}"):
                leftover.unlink()
        yield

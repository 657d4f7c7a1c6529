"""The errors that users are meant to read."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

_TRAINING_MODULES = ("torch", "torchvision", "detectron2", "safetensors", "tensorboard")


class FDNetError(Exception):
    """Bad input or a missing resource. The message names the file, the cause and the remedy."""


class Stopped(FDNetError):
    """Training was stopped by a signal, and has saved a checkpoint."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    """For commands: the message, with no traceback."""
    try:
        yield
    except FDNetError as error:
        sys.exit(str(error) if isinstance(error, Stopped) else f"error: {error}")


def unreadable(name: str | Path, cause: object) -> FDNetError:
    return FDNetError(
        f"Cannot read {name}: {str(cause).rstrip('.')}. "
        "Check that the file is there and is a whole image; copy or export it again if not."
    )


def require_training(alternative: str = "") -> None:
    """Say what to install, where only the libraries for exported models are there."""
    missing = [name for name in _TRAINING_MODULES if find_spec(name) is None]
    if missing:
        raise FDNetError(
            f"This needs the training libraries, and these are missing: {', '.join(missing)}. "
            "In FD-Net's checkout, put ./run before the command, which sets everything up; or "
            "install Detectron2 and then run: pip install '.[train]'" + alternative
        )

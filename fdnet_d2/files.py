"""Stored files: written so that a kill or a full disk damages no copy, and read by version."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fdnet_d2.errors import FDNetError

PARTIAL_PREFIX = ".partial-"


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a path to write to, with the same extension; it replaces `path` once it is whole."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        raise FDNetError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier copy is intact. "
            "Free some space or choose a folder that you can write to, then try again."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, content: str | bytes | memoryview) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def check_version(source: str | Path, found: object, newest: int) -> None:
    """Every earlier version of a stored format stays readable."""
    if found not in range(1, newest + 1):
        raise FDNetError(
            f"{source} has format version {found}, and this FD-Net reads up to {newest}. "
            "If a newer FD-Net wrote it, upgrade."
        )

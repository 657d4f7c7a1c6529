"""Finds image files with the same bytes."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from fdnet_d2.data.origins import grouped


def identical_files(paths: Sequence[Path]) -> list[list[Path]]:
    """Sets of files with the same bytes. Only files that agree so far are read further."""
    sets = [list(paths)]
    for key in (_size, _middle, _digest):
        sets = [same for files in sets for same in grouped(files, key) if len(same) > 1]
    return sets


def _size(path: Path) -> int:
    return path.stat().st_size


def _middle(path: Path) -> int:
    with path.open("rb", buffering=0) as file:
        file.seek(file.seek(0, 2) // 2)
        return hash(file.read(4096))


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()

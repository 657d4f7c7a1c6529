"""Tells which images are copies or tiles of one picture, and orders them for a seeded split."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

SPLIT_SEED = 0
T = TypeVar("T")

_DERIVED = re.compile(
    r"""(?:
        (?:[_-](?:jpe?g|png|tiff?|bmp|webp))? \.rf\.\w+     # Roboflow's copies
      | __[\d.]+__\d+___\d+                                 # DOTA's and MMRotate's tiles
      | (?:_\d{1,5}){3}_\d{3,5}                             # a window, as SAHI and HRSID write it
      | [_-][xr]\d+[_-]?[yc]\d+ | [_-]y\d+[_-]?x\d+
      | [_-](?:tile|patch|crop|chip|slice)(?:[_-]?\d+)+
      | [_-](?:aug(?:mented)?|rot(?:ated?)?|[hv]?flip(?:ped)?)(?:[_-]?\d+)?
    )$""",
    re.VERBOSE,
)
# Often a tile's column and row, but as often a camera and a frame.
_GRID_POSITION = re.compile(r"(?:_\d{1,5}){2}$")
UPLOAD_PREFIX = re.compile(r"^(?!20\d{6})[0-9a-f]{8}(?:-|__)(?=.)")  # Label Studio's; not a date


def origin(stem: str, *, loosely: bool = False) -> str:
    """The name of the picture that an image was made from, as far as its own name tells."""
    name = stem.casefold()
    while (match := _DERIVED.search(name)) and match.start():
        name = name[: match.start()]
    return _GRID_POSITION.sub("", UPLOAD_PREFIX.sub("", name)) if loosely else name


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def draw(name: str) -> bytes:
    """A seeded random sort key that is the same on every machine and Python version."""
    return hashlib.sha256(f"{SPLIT_SEED}:{name}".encode(errors="replace")).digest()

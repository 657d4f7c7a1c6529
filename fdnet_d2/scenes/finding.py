"""The scenes that a job's files and folders stand for."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fdnet_d2.errors import FDNetError
from fdnet_d2.rasters import IMAGE_SUFFIXES
from fdnet_d2.rasters.sources import open_dataset

SCENE_SUFFIXES = IMAGE_SUFFIXES | {".nitf", ".ntf"}
# In a Sentinel product, the one file of each swath that shows its ships best.
_BEST_OF_SAFE = re.compile(r"(measurement/[^/]*-(vv|hh)-[^/]*\.tiff|_tci(_10m)?\.jp2)$")
_PLANET_MASK = re.compile(r"_udm2?(_clip)?$")
_CROSS_POLARISED = re.compile(r"(?<![a-z])(vh|hv)(?![a-z])", re.IGNORECASE)


def find_scenes(inputs: Iterable[str | Path]) -> list[str]:
    """Files as given, and the images anywhere under each folder, each once."""
    scenes: dict[Path, str] = {}
    for given in inputs:
        for name in _scenes_under(Path(given)) if Path(given).is_dir() else [str(given)]:
            scenes.setdefault(Path(name).resolve(), name)
    return list(scenes.values())


def _scenes_under(folder: Path) -> list[str]:
    """A folder that cannot be listed counts as a scene, and so is named as a failure."""
    paths: list[Path] = []
    visited = set()
    for parent, folders, files in os.walk(
        folder, onerror=lambda error: paths.append(Path(error.filename)), followlinks=True
    ):
        visited.add(Path(parent).resolve())
        shown = (name for name in sorted(folders) if not name.startswith("."))
        folders[:] = [name for name in shown if Path(parent, name).resolve() not in visited]
        found = (Path(parent, name) for name in files if not name.startswith("."))
        images = (path for path in found if path.suffix.lower() in SCENE_SUFFIXES)
        paths.extend(path for path in images if not _is_companion(path))
    if not paths:
        raise FDNetError(
            f"{folder} holds no scene ({', '.join(sorted(SCENE_SUFFIXES))}). "
            "Name files of any other type one by one."
        )
    covered = {part for path in paths if path.suffix.lower() == ".vrt" for part in _parts(path)}
    return [str(x) for x in sorted(_best_of_products(paths)) if x.resolve() not in covered]


def _best_of_products(paths: list[Path]) -> Iterator[Path]:
    """Of the files in each Sentinel .SAFE, the best if they are among them, else all."""
    products = defaultdict(list)
    for path in paths:
        safe = next((x for x in path.absolute().parents if x.suffix.lower() == ".safe"), None)
        products[safe].append(path)
    for safe, files in products.items():
        best = [x for x in files if safe and _BEST_OF_SAFE.search(x.absolute().as_posix().lower())]
        yield from best or files


def _is_companion(path: Path) -> bool:
    """Whether it is a product's mask, or shows the same ships as a file beside it."""
    co_polarised = _CROSS_POLARISED.sub(lambda found: found[0][0] * 2, path.name)
    has_twin = co_polarised != path.name and path.with_name(co_polarised).exists()
    return has_twin or bool(_PLANET_MASK.search(path.stem))


def _parts(mosaic: Path) -> set[Path]:
    """The files that a VRT shows, whose ships would otherwise be on the map twice."""
    with suppress(FDNetError), open_dataset(mosaic) as dataset:
        return {Path(name).resolve() for name in dataset.files} - {mosaic.resolve()}
    return set()

"""The scenes that a job's files and folders stand for."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fdnet_d2.errors import FDNetError
from fdnet_d2.rasters import IMAGE_SUFFIXES
from fdnet_d2.rasters.bands import POLARISATIONS
from fdnet_d2.rasters.sources import open_dataset

SCENE_SUFFIXES = IMAGE_SUFFIXES | {".nitf", ".ntf"}
# In a Sentinel product, the one file of each swath that shows its ships best.
_BEST_OF_SAFE = re.compile(r"(measurement/[^/]*-(vv|hh)-[^/]*\.tiff|_tci(_10m)?\.jp2)$")
_PLANET_MASK = re.compile(r"_udm2?(_clip)?$")
_POLARISATION = re.compile(rf"(?i)(?<![a-z])({'|'.join(POLARISATIONS)})(?![a-z])")
_SENTINEL_NUMBER = re.compile(r"^(s1[a-d]-.*)-\d{3}(?=[.-])")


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
        paths.extend(path for path in images if not _PLANET_MASK.search(path.stem))
    if not paths:
        raise FDNetError(
            f"{folder} holds no scene ({', '.join(sorted(SCENE_SUFFIXES))}). "
            "Name files of any other type one by one."
        )
    covered = {part for path in paths if path.suffix.lower() == ".vrt" for part in _parts(path)}
    best = _best_of_polarisations(_best_of_products(paths))
    return [str(path) for path in sorted(best) if path.resolve() not in covered]


def _best_of_products(paths: list[Path]) -> Iterator[Path]:
    """Of the files in each Sentinel .SAFE, the best if they are among them, else all."""
    products = defaultdict(list)
    for path in paths:
        safe = next((x for x in path.absolute().parents if x.suffix.lower() == ".safe"), None)
        products[safe].append(path)
    for safe, files in products.items():
        best = [x for x in files if safe and _BEST_OF_SAFE.search(x.absolute().as_posix().lower())]
        yield from best or files


def _best_of_polarisations(paths: Iterable[Path]) -> Iterator[Path]:
    """One of each set of files that differ only in polarisation, and so show the same ships."""
    twins = defaultdict(list)
    for path in paths:
        if found := _POLARISATION.findall(path.name):
            name = _SENTINEL_NUMBER.sub(r"\1", _POLARISATION.sub("*", path.name))
            twins[path.parent, name].append((POLARISATIONS.index(found[-1].lower()), path))
        else:
            yield path
    yield from (min(files)[1] for files in twins.values())


def _parts(mosaic: Path) -> set[Path]:
    """The files that a VRT shows, whose ships would otherwise be on the map twice."""
    with suppress(FDNetError), open_dataset(mosaic) as dataset:
        return {Path(name).resolve() for name in dataset.files} - {mosaic.resolve()}
    return set()

"""Writing ships, in the format that the output's extension names."""

from collections.abc import Callable, Sequence
from pathlib import Path

from fdnet_d2.errors import FDNetError
from fdnet_d2.files import atomic_path
from fdnet_d2.scenes.ships import Ships
from fdnet_d2.scenes.writers.dota import check_task1, write_task1, write_task1_archive
from fdnet_d2.scenes.writers.maps import check_no_other_layers, write_geojson, write_geopackage
from fdnet_d2.scenes.writers.page import write_page
from fdnet_d2.scenes.writers.picture import write_picture
from fdnet_d2.scenes.writers.tables import write_coco, write_csv

WRITERS: dict[str, Callable[[Sequence[Ships], Path], None]] = {
    ".geojson": write_geojson,
    ".gpkg": write_geopackage,
    ".csv": write_csv,
    ".json": write_coco,
    ".png": write_picture,
    ".html": write_page,
    ".txt": write_task1,
    ".zip": write_task1_archive,
}


def check_output(
    path: Path,
    scenes: Sequence[str | Path],
    classes: Sequence[str],
    other_inputs: Sequence[str | Path] = (),
) -> None:
    """Refuse an output that cannot be written, or whose writing would destroy something."""
    if path.suffix.lower() not in WRITERS or path.is_dir():
        raise FDNetError(f"Cannot write {path}. Name a file that ends in {', '.join(WRITERS)}.")
    if path.suffix.lower() in (".txt", ".zip"):
        check_task1(path, scenes, classes)
    if not path.exists():
        return
    if any(Path(name).exists() and path.samefile(name) for name in (*scenes, *other_inputs)):
        raise FDNetError(f"{path} is also an input, and would be lost. Write somewhere else.")
    if path.suffix.lower() == ".gpkg":
        check_no_other_layers(path)


def write_ships(scenes: Ships | Sequence[Ships], path: str | Path) -> None:
    """Write the ships of one scene or more. The file appears whole or not at all."""
    scenes, path = [scenes] if isinstance(scenes, Ships) else scenes, Path(path)
    check_output(path, [ships.image for ships in scenes], scenes[0].class_names)
    with atomic_path(path) as partial:
        WRITERS[path.suffix.lower()](scenes, partial)

"""DOTA v1.5's ships, from the tiles that `dota_tiling` has cut."""

import json
from pathlib import Path

from fdnet_d2.data.builtin.paper_split import paper_split
from fdnet_d2.data.faults import Faults
from fdnet_d2.data.formats import coco
from fdnet_d2.data.labels import Picture, Sheet
from fdnet_d2.data.origins import origin
from fdnet_d2.data.placing import place
from fdnet_d2.errors import FDNetError
from fdnet_d2.files import check_version

FOLDER = "DOTA"
SPLITS = ("paper_train", "paper_test", "train", "val")
OFFICIAL_SPLITS = ("train", "val")
TILES = "ship_tiles"
MANIFEST = "tiling.json"
FORMAT_VERSION = 1
HOW_TO_GET = (
    "Download DOTA v1.5 from https://captain-whu.github.io/DOTA/dataset.html, unpack it there as "
    "{train,val}/images and {train,val}/labelTxt-v1.5, then run `python datasets/prepare_dota.py`."
)


def load(root: Path, split: str, faults: Faults) -> list[Picture]:
    tiles = root / TILES
    _check_manifest(tiles)
    parts = [split] if split in OFFICIAL_SPLITS else OFFICIAL_SPLITS
    sheets = [sheet for part in parts for sheet in coco.read(tiles / f"{part}.json", faults)]
    if split not in OFFICIAL_SPLITS:
        sheets = paper_split(sheets, _scene, split)
    pictures = (place(sheet, tiles / str(sheet.image_name), faults) for sheet in sheets)
    return list(filter(None, pictures))


def _scene(sheet: Sheet) -> str:
    """A tile is named SCENE_X1_Y1_X2_Y2."""
    return origin(Path(str(sheet.image_name)).stem.rsplit("_", 4)[0])


def _check_manifest(tiles: Path) -> None:
    if not tiles.is_dir():
        raise FDNetError(f"DOTA has not been cut into tiles in {tiles.parent}. {HOW_TO_GET}")
    try:
        version = json.loads((tiles / MANIFEST).read_bytes())["format_version"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise FDNetError(
            f"The tiles in {tiles} have no valid {MANIFEST}. Delete that folder and run "
            "`python datasets/prepare_dota.py`."
        ) from error
    check_version(tiles, version, FORMAT_VERSION)

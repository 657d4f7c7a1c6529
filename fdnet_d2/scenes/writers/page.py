"""One HTML file to pan and zoom in, which needs no network."""

import base64
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fdnet_d2.rasters import open_scene
from fdnet_d2.scenes.ships import CORNER_COLUMNS, Ships
from fdnet_d2.scenes.writers.picture import overview
from fdnet_d2.scenes.writers.tables import records

OVERVIEW_SIDE = 4096
DETAIL_SIDE = 256
# Shared by the page's scenes, to keep the file to tens of megabytes.
OVERVIEW_PIXELS = 100_000_000
DETAIL_PATCHES = 1500
SHIP_FIELDS = (
    *("x_min", "y_min", "x_max", "y_max", "score", "class", "lon", "lat"),
    *("length_m", "width_m", "bearing_deg", *CORNER_COLUMNS),
)


def write_page(scenes: Sequence[Ships], path: Path) -> None:
    import jinja2  # slow to load, so only where it is needed

    side = min(OVERVIEW_SIDE, math.isqrt(OVERVIEW_PIXELS // len(scenes)))
    data = [_describe(ships, side, DETAIL_PATCHES // len(scenes)) for ships in scenes]
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    threshold = min(ships.threshold for ships in scenes)
    page = templates.get_template("page.html").render(scenes=data, threshold=threshold)
    path.write_text(page, encoding="utf-8")


def _describe(ships: Ships, side: int, patches: int) -> dict[str, Any]:
    with open_scene(ships.scene, ships.bands) as scene:
        pictures = [[0, 0, scene.width, scene.height, _data_url(overview(scene, side))]]
        if max(scene.width, scene.height) > side:
            for y, x in sorted(_cells_with_ships(ships)[:patches]):
                patch = scene.read(x, y, DETAIL_SIDE, DETAIL_SIDE)
                pictures.append([x, y, patch.shape[1], patch.shape[0], _data_url(patch)])
    rows = [[row[name] for name in SHIP_FIELDS if name in row] for row in records(ships)]
    return {"name": ships.image, "pictures": pictures, "ships": rows}


def _cells_with_ships(ships: Ships) -> list[tuple[int, int]]:
    """The (y, x) of the squares to keep at full resolution, those of the best ships first."""
    first = (ships.boxes[:, :2] // DETAIL_SIDE).astype(int)
    last = np.ceil(ships.boxes[:, 2:] / DETAIL_SIDE).astype(int)
    cells = dict.fromkeys(
        (row * DETAIL_SIDE, column * DETAIL_SIDE)
        for (left, top), (right, bottom) in zip(first.tolist(), last.tolist(), strict=True)
        for row in range(top, bottom)
        for column in range(left, right)
    )
    return list(cells)


def _data_url(picture: NDArray[np.uint8]) -> str:
    jpeg = io.BytesIO()
    Image.fromarray(picture).save(jpeg, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()

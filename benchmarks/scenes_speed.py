"""Time and memory on a large GeoTIFF made from a folder of pictures, and beside SAHI.

    python benchmarks/scenes_speed.py MODEL datasets/ssdd/test --side 20000
    python benchmarks/scenes_speed.py optical PICTURES --side 5000 --sahi PYTHON

PYTHON belongs to an environment with `pip install sahi ultralytics onnxruntime`.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray

from fdnet_d2 import Detector
from fdnet_d2.rasters import read_image, tile_grid
from fdnet_d2.scenes.merge import merge_tiles
from fdnet_d2.scenes.tile_detector import Detections, TileDetector

CELL = 512


def write_scene(path: Path, pictures: Path, side: int) -> None:
    files = itertools.cycle(sorted(pictures.iterdir()))
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(3, 0, 5e5, 0, -3, 6e6)}
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1}
    with rasterio.open(
        path, "w", "GTiff", side, side, 3, dtype="uint8", **place, **layout
    ) as scene:
        for y, x in itertools.product(range(0, side, CELL), repeat=2):
            cell = np.pad(read_image(next(files)), ((0, CELL), (0, CELL), (0, 0)), "symmetric")
            cell = cell[: min(CELL, side - y), : min(CELL, side - x)].transpose(2, 0, 1)
            scene.write(cell, window=((y, y + cell.shape[1]), (x, x + cell.shape[2])))


class Recorder:
    """Runs a model and keeps its answers; after `replay`, gives them again at no cost."""

    def __init__(self, model: TileDetector) -> None:
        self.model, self.description = model, model.description
        self.answers: list[Detections] = []
        self.seconds, self.replay = 0.0, False

    def __call__(self, tile: NDArray[np.uint8], threshold: float) -> Detections:
        if self.replay:
            return self.answers.pop(0)
        start = time.perf_counter()
        self.answers.append(self.model(tile, threshold))
        self.seconds += time.perf_counter() - start
        return self.answers[-1]


def time_overhead(model: str, scene: Path) -> None:
    """All but the network is timed in a pass of its own, where reading cannot hide behind it."""
    recorder = Recorder(Detector(model).model)
    recorder.model(np.zeros((CELL, CELL, 3), np.uint8), 0.5)
    Detector(recorder).detect(scene)
    recorder.replay, start = True, time.perf_counter()
    Detector(recorder).detect_to_file(scene, scene.with_suffix(".geojson"))
    rest = time.perf_counter() - start
    print(
        f"network {recorder.seconds:.1f} s; reading, merging and writing {rest:.2f} s "
        f"({rest / recorder.seconds:.1%})"
    )


def time_merging(count: int = 100_000, side: int = 20_000) -> None:
    random = np.random.default_rng(0)
    corners = random.uniform(0, side - 100, (count, 2))
    ships = np.c_[corners, corners + random.uniform(8, 100, (count, 2))]
    sightings = []
    for tile in tile_grid(side, side, 1024, 128):
        x, y, width, height = tile
        boxes = ships.clip((x, y) * 2, (x + width, y + height) * 2)
        boxes = boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]
        scores = random.uniform(0.5, 1, len(boxes))
        sightings.append((tile, Detections(boxes, scores, np.zeros(len(boxes), np.int64))))
    start = time.perf_counter()
    merged = merge_tiles(sightings, 128)
    print(
        f"merging {sum(len(found) for _, found in sightings):,} sightings of {count:,} ships: "
        f"{len(merged):,} out, {time.perf_counter() - start:.2f} s"
    )


def time_command(name: str, *command: str | Path) -> None:
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"{name} failed")
    seconds = time.perf_counter() - start
    print(f"{name}: {seconds:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("pictures", type=Path)
    parser.add_argument("--side", type=int, default=5000)
    parser.add_argument("--sahi", type=Path, metavar="PYTHON")
    parser.add_argument("--overhead", action="store_true", help="also split the time into parts")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scene, model = Path(folder) / "scene.tif", arguments.model
        # In a process of its own: a child's peak memory counts from its parent's.
        with get_context("spawn").Pool(1) as pool:
            pool.apply(write_scene, (scene, arguments.pictures, arguments.side))
        fdnet = Path(sys.executable).with_name("fdnet")
        output = scene.with_suffix(".geojson")
        time_command("fdnet detect", fdnet, "detect", scene, "-o", output, "--model", model)
        if arguments.sahi:
            peer = (arguments.sahi, Path(__file__).with_name("scenes_sahi.py"), scene)
            if model.endswith(".onnx"):
                time_command("SAHI, the same network", *peer, model)
            time_command("SAHI, YOLO11n", *peer)
        if arguments.overhead:
            time_overhead(model, scene)
            time_merging()


if __name__ == "__main__":
    main()

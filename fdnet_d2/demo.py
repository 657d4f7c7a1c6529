"""`./run demo`: train on generated harbours, score on unseen ones, and show the detections."""

import argparse
import itertools
import json
from pathlib import Path

import rasterio
from rasterio.transform import from_origin

from fdnet_d2.data.synthetic import harbour_scene, write_harbour_dataset
from fdnet_d2.detector import Detector
from fdnet_d2.engine.presets import folder_config
from fdnet_d2.engine.run import EVALUATION
from fdnet_d2.engine.training import train
from fdnet_d2.errors import exit_on_error
from fdnet_d2.evaluation.results import RESULTS_FILE
from fdnet_d2.rasters import read_image
from fdnet_d2.report.pictures import contact_sheet, draw_detections, save_picture

SIZE, MAP_SIZE = 256, 1536
OVERRIDES = ["SEED", "0", "INPUT.TRAIN_SIZE", str(SIZE)]


def write_geotiff(path: Path) -> None:
    """A generated harbour at 1 m a pixel, placed in the open North Sea."""
    image, _ = harbour_scene(1, MAP_SIZE, MAP_SIZE)
    place = {"crs": "EPSG:32631", "transform": from_origin(500_000, 6_000_000, 1, 1)}
    with rasterio.open(path, "w", "GTiff", MAP_SIZE, MAP_SIZE, 3, dtype="uint8", **place) as scene:
        scene.write(image.transpose(2, 0, 1))


def demo(folder: Path, minutes: float, scenes: int) -> None:
    print("All scenes here are synthetic: the score says nothing about real imagery.")
    data, run = folder / "harbours", folder / "run"
    write_harbour_dataset(data, train=scenes, val=scenes // 8, size=SIZE, seed=0)
    train(
        folder_config(data, run, preset="small", minutes=minutes, overrides=OVERRIDES),
        progress_bar=True,
    )
    results = json.loads((run / EVALUATION / "val" / RESULTS_FILE).read_bytes())
    scores = results["bbox_uncapped"]
    print(
        f"On {results['images']} unseen synthetic scenes: "
        f"AP {scores['AP']:.1f}, AP50 {scores['AP50']:.1f}"
    )

    detector, pictures = Detector(run), []
    for path in sorted((data / "val").iterdir())[:6]:
        ships = detector.detect(path)
        pictures.append(draw_detections(read_image(path), ships.outlines, ships.scores, scale=2))
    save_picture(folder / "detections.png", contact_sheet(pictures))
    write_geotiff(folder / "synthetic_harbour.tif")
    detector.detect_to_file(folder / "synthetic_harbour.tif", folder / "ships.html")
    print(f"Detections:       {folder / 'detections.png'}")
    print(f"Training report:  {run / 'report.html'}")
    print(f"Ships on a scene: {folder / 'ships.html'}")


def main() -> None:
    parser = argparse.ArgumentParser("./run demo", description=__doc__)
    parser.add_argument("--minutes", type=float, default=2.0, help="of training (default: 2)")
    minutes = parser.parse_args().minutes
    folders = (Path("output", f"demo-{n}" if n > 1 else "demo") for n in itertools.count(1))
    with exit_on_error():
        demo(next(folder for folder in folders if not folder.exists()), minutes, scenes=320)


if __name__ == "__main__":
    main()

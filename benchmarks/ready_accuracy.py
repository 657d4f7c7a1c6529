"""The figures of the model cards, from the shipped files, through `Detector` and pycocotools.

python benchmarks/ready_accuracy.py optical GOOGLE_EARTH:val DOTA_SAMPLE:P0706 --empty FOLDER
python benchmarks/ready_accuracy.py sar SSDD:test

A labelled folder is followed by one of its splits, or by the name of one image.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from coco_reference import average_precision

from fdnet_d2 import Detector
from fdnet_d2.data.folder import read_folder
from fdnet_d2.data.labels import Picture
from fdnet_d2.rasters import read_image

SHIP_NAMES = ("ship", "boat")
# Scale, and whether in grey.
VIEWS = {"as is": (1, False), "grey": (1, True), "half size": (0.5, False), "double": (2, False)}


def score(detector: Detector, pictures: list[Picture], scale: float, grey: bool) -> str:
    truths, found = [], []
    for picture in pictures:
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        image = cv2.resize(read_image(picture.path), None, None, scale, scale, method)
        ships = detector.detect(
            cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if grey else image, threshold=0.05
        )
        found.append((ships.boxes / scale, ships.scores))
        truths.append(np.reshape([x.box for x in picture.labels if x.name in SHIP_NAMES], (-1, 4)))
    kept = sum((scores >= detector.model.description.threshold).sum() for _, scores in found)
    return f"{average_precision(truths, found)}; {kept} reported for {sum(map(len, truths))} ships"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("labelled", nargs="*", metavar="FOLDER:PART")
    parser.add_argument("--empty", type=Path, help="a folder of pictures with no ship")
    parser.add_argument("--views", nargs="+", choices=VIEWS, default=VIEWS)
    arguments = parser.parse_args()
    detector = Detector(arguments.model)
    print(f"threshold {detector.model.description.threshold:.2f}")
    for folder, part in (given.rsplit(":", 1) for given in arguments.labelled):
        dataset = read_folder(folder)
        pictures = dataset.splits.get(part) or [x for x in dataset.pictures if x.path.stem == part]
        for view in arguments.views:
            print(f"{Path(folder).name} {part}, {view}: {score(detector, pictures, *VIEWS[view])}")
    if arguments.empty:
        counts = [len(detector.detect(path)) for path in arguments.empty.rglob("*.jpg")]
        print(f"{sum(counts)} false alarms on {len(counts)} pictures: {np.mean(counts):.3f} each")


if __name__ == "__main__":
    main()

"""Add to a YOLO training folder the places in its empty pictures that a model takes for ships.

They are few and small, so random crops seldom show them.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from fdnet_d2 import Detector
from fdnet_d2.data.folder import read_folder
from fdnet_d2.rasters import read_image

SCALES = (0.6, 1.0, 1.6)
LOWEST_SCORE = 0.25
MOST_PER_VIEW = 8
# About a mosaic's quarter, so that a crop of it holds the place.
SIDE = 256


def mine(model: str, labelled: Path) -> None:
    detector, folder, count = Detector(model), labelled / "train", 0
    empty = [x.path for x in read_folder(labelled).splits["train"] if not x.labels]
    for path in {path.read_bytes(): path for path in empty}.values():
        for scale in SCALES:
            image = cv2.resize(read_image(path), None, None, scale, scale, cv2.INTER_AREA)
            found = detector.detect(image, threshold=LOWEST_SCORE)
            for box in found.boxes[np.argsort(-found.scores)[:MOST_PER_VIEW]]:
                room = np.maximum(np.array(image.shape[1::-1]) - SIDE, 0)
                x, y = ((box[:2] + box[2:] - SIDE) / 2).clip(0, room).astype(int)
                crop = Image.fromarray(image[y : y + SIDE, x : x + SIDE])
                crop.save(folder / "images" / f"alarm{count}.jpg", quality=95)
                (folder / "labels" / f"alarm{count}.txt").touch()
                count += 1
    print(f"Added {count} false alarms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("labelled", type=Path)
    mine(**vars(parser.parse_args()))

"""What tiling, merging, value scaling and nodata cost a trained model, on a labelled folder.

python benchmarks/scenes_accuracy.py MODEL datasets/ssdd/annotations/test.json datasets/ssdd/test
"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from coco_reference import average_precision
from numpy.typing import NDArray

from fdnet_d2 import Detector
from fdnet_d2.rasters import read_image

Array = NDArray[Any]
Sample = tuple[Array, Array]  # a picture, and its ships' XYXY boxes
THRESHOLD = 0.05
NEAR_EDGE = 8


def load_samples(labels: Path, folder: Path) -> list[Sample]:
    coco = json.loads(labels.read_text())
    samples = []
    for image in coco["images"]:
        ships = [ship["bbox"] for ship in coco["annotations"] if ship["image_id"] == image["id"]]
        boxes = np.reshape(ships, (-1, 4)).astype(float)
        boxes[:, 2:] += boxes[:, :2]
        samples.append((read_image(folder / image["file_name"]), boxes))
    return samples


def join(samples: list[Sample]) -> tuple[Array, Array]:
    """The pictures edge to edge, on shelves, with black between; and each one's corner."""
    side = math.isqrt(sum(picture[..., 0].size for picture, _ in samples))
    corners = np.zeros((len(samples), 2), int)
    x = y = bottom = 0
    for index in np.argsort([-len(picture) for picture, _ in samples], kind="stable"):
        height, width = samples[index][0].shape[:2]
        if x + width > side:
            x, y = 0, bottom
        corners[index], x, bottom = (x, y), x + width, max(bottom, y + height)
    scene = np.zeros((bottom, side, 3), np.uint8)
    for (picture, _), (x, y) in zip(samples, corners, strict=True):
        scene[y : y + picture.shape[0], x : x + picture.shape[1]] = picture
    return scene, corners


def compare_scenes(detector: Detector, samples: list[Sample], tile: int | None) -> None:
    def score(name: str, pictures: list[Array], truths: list[Array]) -> None:
        found = [detector.detect(each, threshold=THRESHOLD, tile=tile) for each in pictures]
        figures = average_precision(truths, [(ships.boxes, ships.scores) for ships in found])
        print(f"{name:42}{figures}", flush=True)

    pictures, truths = map(list, zip(*samples, strict=True))
    scene, corners = join(samples)
    truth = np.concatenate([b + np.tile(xy, 2) for b, xy in zip(truths, corners, strict=True)])
    score("images alone", pictures, truths)
    score("images alone, 11-bit", [picture * np.uint16(8) for picture in pictures], truths)
    score(f"joined, {scene.shape[1]} x {scene.shape[0]} px", [scene], [truth])
    score("joined, 11-bit", [scene * np.uint16(8)], [truth])
    score("joined, reflectance", [scene * np.float32(0.4 / 255)], [truth])


def count_ships_along_edges(detector: Detector, samples: list[Sample]) -> None:
    """Blank a random side of each picture, and count detections there that touch no true ship."""
    random = np.random.default_rng(0)
    counts = dict.fromkeys(["nothing blanked", "masked", "black margin", "white margin"], 0)
    for picture, truth in samples:
        rows, columns = np.indices(picture.shape[:2])
        angle, (y, x) = random.uniform(0, 2 * np.pi), random.uniform(0.3, 0.7, 2) * rows.shape
        blank = (columns - x) * np.cos(angle) + (rows - y) * np.sin(angle) > 0
        near = cv2.dilate(blank.astype(np.uint8), np.ones((2 * NEAR_EDGE + 1,) * 2))
        mask = np.broadcast_to(blank[..., None], picture.shape)
        versions = [
            picture,
            np.ma.array(picture, mask=mask),
            picture * ~mask,
            picture | mask * np.uint8(255),
        ]
        for name, version in zip(counts, versions, strict=True):
            for box in detector.detect(version).boxes:
                left, top, right, bottom = np.rint(box).astype(int)
                on_a_ship = ((truth[:, :2] < box[2:]) & (truth[:, 2:] > box[:2])).all(axis=1).any()
                at_edge = near[top:bottom, left:right].any()
                hidden = version is picture and blank[top:bottom, left:right].all()
                counts[name] += bool(at_edge and not on_a_ship and not hidden)
    print(f"false ships along {len(samples)} edges:", counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "labels", "images"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--tile", type=int)
    arguments = parser.parse_args()
    detector, samples = Detector(arguments.model), load_samples(arguments.labels, arguments.images)
    compare_scenes(detector, samples, arguments.tile)
    count_ships_along_edges(detector, samples)


if __name__ == "__main__":
    main()

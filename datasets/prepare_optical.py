"""Put together the YOLO folder that configs/ready/optical.yaml trains on."""

import argparse
import shutil
from pathlib import Path

import moorings
import numpy as np
from PIL import Image

from fdnet_d2.data.folder import read_folder
from fdnet_d2.data.labels import Picture
from fdnet_d2.rasters import read_image

MOORINGS = 500
# Real pictures are listed this often, so that they outweigh the crowded made-up ones.
SHIP_COPIES, BACKGROUND_COPIES = 7, 6
# Which of each twenty pictures is held out: for the threshold, and to count false alarms on.
SHIP_SPLITS = ["train"] * 10 + ["val"] + ["train"] * 9
BACKGROUND_SPLITS = ["train"] * 13 + ["val"] * 2 + ["empty"] * 5


def boxes_in(picture: Picture) -> moorings.Floats:
    return np.reshape([label.box for label in picture.labels], (-1, 4))


def write_labels(image: Path, boxes: moorings.Floats, size: tuple[int, int]) -> None:
    rows = np.c_[(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]] / (size * 2)
    np.savetxt(image.parents[1] / "labels" / f"{image.stem}.txt", rows, "0 %.6f %.6f %.6f %.6f")


def add(picture: Picture, folder: Path, copies: int) -> None:
    for copy in range(copies if folder.name == "train" else 1):
        image = folder / "images" / f"{copy}-{picture.path.parent.name}-{picture.path.name}"
        shutil.copyfile(picture.path, image)
        write_labels(image, boxes_in(picture), (picture.width, picture.height))


def write_moorings(ships: list[Picture], land: list[Path], folder: Path) -> None:
    hulls, waters, rng = [], [], np.random.default_rng(0)
    for picture in ships:
        image, boxes = read_image(picture.path), boxes_in(picture)
        hulls += [hull for box in boxes if (hull := moorings.cut_hull(image, box))]
        if (water := moorings.cut_water(image, boxes)) is not None:
            waters.append(water)
    print(f"Mooring {len(hulls)} ships on {len(waters)} kinds of water")
    for number in range(MOORINGS):
        shore = read_image(land[rng.integers(len(land))])
        image, boxes = moorings.mooring(hulls, waters[rng.integers(len(waters))], shore, rng)
        path = folder / "images" / f"mooring{number}.jpg"
        Image.fromarray(image).save(path, quality=88)
        write_labels(path, boxes, (moorings.SIDE, moorings.SIDE))


def prepare(google_earth: Path, no_ships: Path, output: Path) -> None:
    folders = {split: output / "labelled" / split for split in ("train", "val", "test")}
    folders["empty"] = output / "empty"
    for folder in folders.values():
        (folder / "images").mkdir(parents=True)
        (folder / "labels").mkdir()
    (output / "labelled/classes.txt").write_text("ship\n")

    given, trained = read_folder(google_earth).splits, []
    for picture in given["val"]:
        add(picture, folders["test"], 1)
    for number, picture in enumerate(sorted(given["train"], key=lambda x: (len(x.labels), x.path))):
        split = SHIP_SPLITS[number % 20]
        add(picture, folders[split], SHIP_COPIES)
        trained += [picture] * (split == "train")
    land = []
    for number, path in enumerate(sorted(no_ships.glob("*/*.jpg"))):
        split = BACKGROUND_SPLITS[number % 20]
        add(Picture(path, 1, 1), folders[split], BACKGROUND_COPIES)
        land += [path] * (split == "train" and path.parent.name == "land")
    write_moorings(trained, land, folders["train"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("google_earth", "no_ships", "output"):
        parser.add_argument(name, type=Path)
    prepare(**vars(parser.parse_args()))

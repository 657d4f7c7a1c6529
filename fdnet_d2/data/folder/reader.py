"""From a folder to its pictures, in splits."""

import gc
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fdnet_d2.data.faults import Faults
from fdnet_d2.data.folder.classes import unify_classes
from fdnet_d2.data.folder.copies import identical_files
from fdnet_d2.data.folder.discovery import read_every_format
from fdnet_d2.data.folder.given_splits import given_splits
from fdnet_d2.data.folder.holdout import hold_out, report_shared_pictures
from fdnet_d2.data.folder.listing import Listing, list_files
from fdnet_d2.data.folder.matching import ImageIndex
from fdnet_d2.data.folder.pairing import Pairing, pair_best_format
from fdnet_d2.data.folder.selection import once_each, usable_images
from fdnet_d2.data.labels import Picture, Sheet
from fdnet_d2.data.placing import place
from fdnet_d2.errors import FDNetError

# The kind of fault that stops training, though a model can still be scored on the folder.
NOTHING_TO_TRAIN_ON = "nothing to train on"
_YAML = (".yaml", ".yml")


@dataclass
class Dataset:
    root: Path
    format: str | None
    classes: dict[str, int]  # objects of each
    pictures: list[Picture]  # each once
    splits: dict[str, list[Picture]]  # "train", "val" and, if given, "test"
    held_out: bool  # whether "val" was taken from "train"
    faults: Faults


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Labels hold no cycles, and searching them for some takes a quarter of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def read_folder(path: str | Path) -> Dataset:
    """Read a folder without writing to it. Faults are collected, not raised."""
    root, faults = _data_folder(Path(path)), Faults()
    listing = list_files(root, faults)
    if Path(path).is_file():  # of several descriptions, the one that was asked for
        for suffix in _YAML:
            listing.others[suffix] = [f for f in listing.others[suffix] if f.path == Path(path)]
    index = ImageIndex(listing)
    pairing = pair_best_format(read_every_format(listing, index), listing, index, faults)
    given = given_splits(listing, index, pairing, faults)

    splits: dict[str, list[Picture]] = {"train": [], "val": [], "test": []}
    written = 0
    for image, sheet, split in usable_images(listing, pairing, given, faults):
        if picture := place(sheet, image.path, faults):
            splits[split].append(picture)
            written += len(sheet.labels)
    pictures = [picture for part in splits.values() for picture in part]
    if (usable := sum(len(picture.labels) for picture in pictures)) < written / 2:
        message = (
            f"{written - usable} of its {written} boxes have no area or lie outside their image. "
            "Check that the labels belong to these images, in their format's units."
        )
        faults.stop("unusable labels", root, None, message)

    copies = {
        copy: files[0]
        for files in identical_files([picture.path for picture in pictures])
        for copy in files[1:]
    }
    splits = {split: once_each(part, copies, faults) for split, part in splits.items()}
    pictures = [picture for part in splits.values() for picture in part]
    declared = dict.fromkeys(tuple(sheet.classes) for sheet in _one_sheet_a_folder(pairing))
    classes = unify_classes(pictures, (name for names in declared for name in names))
    report_shared_pictures(splits, copies, faults)
    if held_out := not splits["val"]:
        splits["train"], splits["val"] = hold_out(
            splits["train"], splits["test"], copies, root, faults
        )
    if not splits["test"]:
        del splits["test"]
    counts = Counter(label.name for picture in pictures for label in picture.labels)
    format_name = pairing.reading.format if any(pairing.weight()) else None
    class_counts = {name: counts[name] for name in classes}
    dataset = Dataset(root, format_name, class_counts, pictures, splits, held_out, faults)
    _check_trainable(dataset, listing)
    return dataset


def _data_folder(path: Path) -> Path:
    if path.is_file() and path.suffix.lower() in _YAML:
        return path.parent
    if not path.is_dir():
        problem = "is a file" if path.exists() else "does not exist"
        raise FDNetError(f"{path} {problem}. Give the folder that holds the images and labels.")
    return path


def _one_sheet_a_folder(pairing: Pairing) -> list[Sheet]:
    return list({file.folder: sheet for file, sheet in pairing.reading.sheets}.values())


def _check_trainable(dataset: Dataset, listing: Listing) -> None:
    root, faults = dataset.root, dataset.faults
    trained = _classes_to_learn(dataset.splits["train"])
    if not listing.images:
        message = "holds no image. Give the folder that holds both the images and their labels."
        faults.stop("no images", root, None, message)
        faults.insert(0, faults.pop())
    elif not dataset.classes and not faults.fatal:
        message = (
            "has no labelled object. Labels must be COCO JSON, Pascal VOC XML, YOLO or DOTA text: "
            "export one of these from your tool."
        )
        faults.stop(NOTHING_TO_TRAIN_ON, root, None, message)
    elif not trained and not faults.fatal:
        message = (
            "has no train split with an object that is not marked difficult. Add one, or take "
            '"val" or "test" out of the names of the files or folders to train on.'
        )
        faults.stop(NOTHING_TO_TRAIN_ON, root, None, message)
    elif trained and (unseen := [name for name in dataset.classes if name not in trained]):
        message = f"train has no object of these classes to learn from: {', '.join(unseen)}."
        faults.warn("class not in train", root, None, message)


def _classes_to_learn(pictures: Sequence[Picture]) -> set[str]:
    return {label.name for picture in pictures for label in picture.labels if not label.difficult}

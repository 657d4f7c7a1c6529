"""The data sets that a config names."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from detectron2.config import CfgNode
from detectron2.data import DatasetCatalog, MetadataCatalog

from fdnet_d2.data import catalog
from fdnet_d2.data.records import Record
from fdnet_d2.errors import FDNetError


@dataclass(frozen=True)
class Datasets:
    """Each dict maps a name in the config to its name in Detectron2's catalog."""

    train: dict[str, str]
    test: dict[str, str]

    @classmethod
    def from_config(cls, cfg: CfgNode, classes: Sequence[str] | None = None) -> "Datasets":
        """With DATASETS.FOLDER, the names are that folder's splits, and "test" may be absent."""
        train, test = cfg.DATASETS.TRAIN, cfg.DATASETS.TEST
        if cfg.DATASETS.FOLDER:
            known = catalog.register_folder(cfg.DATASETS.FOLDER, classes)
            train = train or ["train"]
            test = test or [split for split in ("val", "test") if split in known]
        else:
            known = {name: name for name in DatasetCatalog.list()}
        if unknown := [name for name in (*train, *test) if name not in known]:
            ours = [name for name in known if name.startswith(("dior", "dota", "ssdd"))]
            raise FDNetError(
                f"There is no data set {unknown[0]!r}. Register it, or use one of: "
                f"{', '.join(ours or known)}."
            )
        return cls({name: known[name] for name in train}, {name: known[name] for name in test})

    def training_records(self, skip_empty: bool) -> list[Record]:
        records = [record for name in self.train.values() for record in DatasetCatalog.get(name)]
        if not any(record["annotations"] for record in records):
            raise FDNetError(
                f"There is no labelled object to train on in {list(self.train)}. "
                "Name a labelled data set in DATASETS.TRAIN."
            )
        return [record for record in records if record["annotations"] or not skip_empty]


def shared_classes(names: Sequence[str]) -> list[str]:
    """Some data sets name their classes only once they are loaded."""
    found = {}
    for name in names:
        if not hasattr(MetadataCatalog.get(name), "thing_classes"):
            DatasetCatalog.get(name)
        found[name] = tuple(MetadataCatalog.get(name).get("thing_classes", ()))
    if len(set(found.values())) != 1 or not all(found.values()):
        raise FDNetError(f"These data sets must all name the same thing_classes: {found}")
    return list(found[names[0]])


def digest_of_names(records: Sequence[Record]) -> str:
    names = sorted(Path(record["file_name"]).name for record in records)
    return hashlib.sha256(repr(names).encode()).hexdigest()[:16]


def evenly_thinned(name: str, most: int) -> str:
    """The name of a data set with at most `most` of another's images, or all for 0."""
    records = DatasetCatalog.get(name)
    if not 0 < most < len(records):
        return name
    thinned = f"{name}_thinned"
    if thinned in DatasetCatalog:
        DatasetCatalog.remove(thinned)
    DatasetCatalog.register(
        thinned, lambda: [records[i * len(records) // most] for i in range(most)]
    )
    MetadataCatalog.get(thinned).thing_classes = MetadataCatalog.get(name).thing_classes
    return thinned

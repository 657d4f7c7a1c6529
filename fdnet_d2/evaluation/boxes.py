"""All the labels, or all the detections, of a data set as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fdnet_d2.data.annotations import boxes_of, classes_of, difficulty_of, has_polygon, outlines_of
from fdnet_d2.geometry.boxes import corners
from fdnet_d2.geometry.rotated import rotated_corners, smallest_rectangles

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class BoxTable:
    """One row a box, ordered by image."""

    image: Indices
    xyxy: Floats
    category: Indices
    rotated: Floats  # (N, 5), or (N, 0) where the plain boxes are all there is

    @property
    def is_rotated(self) -> bool:
        return self.rotated.shape[1] > 0

    @property
    def area(self) -> Floats:
        sides = self.rotated[:, 2:4] if self.is_rotated else self.xyxy[:, 2:] - self.xyxy[:, :2]
        return sides.prod(axis=1)

    @property
    def outlines(self) -> Floats:
        return rotated_corners(self.rotated) if self.is_rotated else corners(self.xyxy)

    def plain(self) -> Self:
        return replace(self, rotated=self.rotated[:, :0])

    def rows_of(self, image: int) -> Indices:
        return np.arange(*np.searchsorted(self.image, [image, image + 1]))

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: Indices | Flags) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})


@dataclass(frozen=True)
class Labels(BoxTable):
    difficult: Flags

    @classmethod
    def from_records(cls, records: Sequence[dict[str, Any]], rotated: bool = False) -> Self:
        """From Detectron2's dataset dicts. Rotated boxes need some label to have a polygon."""
        per_image = [record.get("annotations", []) for record in records]
        objects = [label for labels in per_image for label in labels]
        rotated = rotated and any(map(has_polygon, objects))
        return cls(
            np.repeat(np.arange(len(records)), [len(labels) for labels in per_image]),
            boxes_of(objects),
            classes_of(objects),
            smallest_rectangles(outlines_of(objects)) if rotated else np.empty((len(objects), 0)),
            difficulty_of(objects),
        )


@dataclass(frozen=True)
class Predictions(BoxTable):
    """Within an image, the highest score comes first."""

    score: Floats

    @classmethod
    def from_arrays(cls, per_image: Sequence[Floats]) -> Self:
        """From each image's rows of an XYXY box, the score, the class and any rotated box."""
        columns = max((found.shape[1] for found in per_image), default=6)
        rows = np.concatenate([np.empty((0, columns)), *filter(len, per_image)])
        image = np.repeat(np.arange(len(per_image)), [len(found) for found in per_image])
        table = cls(image, rows[:, :4], rows[:, 5].astype(int), rows[:, 6:], rows[:, 4])
        return table[np.lexsort((-table.score, image))]

    def capped(self, limit: int) -> Self:
        """The best `limit` of each class in each image, which is how COCO counts."""
        keep = np.zeros(len(self), bool)
        for category in np.unique(self.category):
            rows = np.flatnonzero(self.category == category)
            image = self.image[rows]
            keep[rows] = np.arange(len(rows)) - np.searchsorted(image, image) < limit
        return self[keep]

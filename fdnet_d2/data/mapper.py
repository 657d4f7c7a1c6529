"""From Detectron2's dataset dicts to what the model takes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode, configurable
from detectron2.data import DatasetMapper
from detectron2.structures import Boxes, Instances, RotatedBoxes

from fdnet_d2.data.annotations import boxes_of, classes_of, difficulty_of, has_polygon, outlines_of
from fdnet_d2.data.crop_mosaic import CropMosaic
from fdnet_d2.data.jitter import LargeScaleJitter
from fdnet_d2.data.records import WHOLE_IMAGE_PIXELS, Record, image_tensor, read_record, read_window
from fdnet_d2.data.sample import Floats, Image, Sample, Source
from fdnet_d2.data.sensors import as_another_sensor
from fdnet_d2.errors import FDNetError


class FDNetMapper(DatasetMapper):
    """Makes a crop mosaic of a record and three others from `records`, or jitters it alone.

    The others are drawn in proportion to (their ships) ** `ship_count_power`. Up to `cache_mb`
    of decoded images stay in memory, in each process.
    """

    @configurable
    def __init__(
        self,
        *,
        records: Sequence[Record],
        mosaic: CropMosaic,
        jitter: LargeScaleJitter,
        mosaic_probability: float = 0.5,
        sensor_probability: float = 0.0,
        image_format: str = "RGB",
        ship_count_power: float = 0.0,
        cache_mb: int = 0,
        oriented: bool = False,
    ) -> None:
        super().__init__(is_train=True, augmentations=[], image_format=image_format)
        self.records, self.mosaic, self.jitter = records, mosaic, jitter
        self.mosaic_probability, self.oriented = mosaic_probability, oriented
        self.sensor_probability = sensor_probability
        if oriented and not any(has_polygon(x) for r in records for x in r["annotations"]):
            raise FDNetError(
                f"An oriented model needs rotated boxes or polygons, but {records[0]['file_name']} "
                "and all the others have plain boxes only. Label them so, or train a plain model "
                "(--plain)."
            )
        counts = np.array([max(len(record["annotations"]), 1) for record in records])
        self.cumulative_weights = np.cumsum(counts ** float(ship_count_power))
        self._cache: dict[tuple[str, Any], Source] = {}
        self._cache_room = cache_mb << 20

    @classmethod
    def from_config(cls, cfg: CfgNode, records: Sequence[Record]) -> dict[str, Any]:
        size, mosaic, jitter = cfg.INPUT.TRAIN_SIZE, cfg.INPUT.CROP_MOSAIC, cfg.INPUT.JITTER
        scales, oriented = (
            jitter.SCALE_RANGE if jitter.ENABLED else (1, 1),
            cfg.MODEL.VFNET.ORIENTED,
        )
        return {
            "records": records,
            "mosaic": CropMosaic(size, mosaic.SCALE_RANGE, mosaic.ON_SHIP, mosaic.ROTATE_POLYGONS),
            "jitter": LargeScaleJitter(size, scales, oriented and mosaic.ROTATE_POLYGONS),
            "mosaic_probability": mosaic.PROBABILITY,
            "sensor_probability": cfg.INPUT.SENSOR_PROBABILITY,
            "image_format": cfg.INPUT.FORMAT,
            "ship_count_power": cfg.DATALOADER.SHIP_COUNT_POWER,
            "cache_mb": cfg.DATALOADER.CACHE_MB,
            "oriented": oriented,
        }

    def records_at(self, fractions: Floats) -> list[Record]:
        """The records at these fractions, from 0 up to 1, of the total weight."""
        weights = self.cumulative_weights
        return [self.records[i] for i in weights.searchsorted(fractions * weights[-1], "right")]

    def __call__(self, record: Record, rng: np.random.Generator | None = None) -> Record:
        # Detectron2 seeds NumPy's global generator in each worker.
        rng = rng or np.random.default_rng(np.random.randint(2**31))
        return self.as_input(self.draw(record, rng))

    def draw(self, record: Record, rng: np.random.Generator) -> Sample:
        if rng.random() < self.mosaic_probability:
            four = [record, *self.records_at(rng.random(3))]
            sample = self.mosaic([self._source(four[i]) for i in rng.permutation(4)], rng)
        else:
            sample = self.jitter(self._source(record), rng)
        if rng.random() < self.sensor_probability:
            return replace(sample, image=as_another_sensor(sample.image, rng))
        return sample

    def as_input(self, sample: Sample) -> Record:
        boxes = Boxes(torch.from_numpy(sample.boxes).float())
        ignored = torch.from_numpy(sample.ignored) | ~boxes.nonempty()
        ships = Instances(
            sample.image.shape[:2], gt_boxes=boxes, gt_classes=torch.from_numpy(sample.classes)
        )
        if sample.rotated is not None:
            ships.gt_rotated_boxes = RotatedBoxes(torch.from_numpy(sample.rotated).float())
            ignored |= ~ships.gt_rotated_boxes.nonempty()
        return {
            "image": image_tensor(sample.image, self.image_format),
            "height": sample.image.shape[0],
            "width": sample.image.shape[1],
            "instances": ships[~ignored],
            "ignore_boxes": boxes[ignored],
        }

    def _source(self, record: Record) -> Source:
        key = record["file_name"], record.get("image_id")
        if key in self._cache:
            return self._cache[key]
        if record["height"] * record["width"] > WHOLE_IMAGE_PIXELS:
            return _labelled(record, partial(read_window, record), self.oriented)
        image = read_record(record)
        source = _labelled(
            record, lambda x, y, width, height: image[y : y + height, x : x + width], self.oriented
        )
        if image.nbytes <= self._cache_room:
            self._cache[key], self._cache_room = source, self._cache_room - image.nbytes
        return source


def _labelled(
    record: Record, read: Callable[[int, int, int, int], Image], oriented: bool
) -> Source:
    labels, outlines = record["annotations"], None
    if labels and (oriented or all(map(has_polygon, labels))):
        known = outlines_of(labels)
        # Repeating a polygon's vertices makes all equally long, and changes no hull.
        longest = max(len(polygon) for polygon in known)
        outlines = np.array([np.resize(polygon, (longest, 2)) for polygon in known], np.float64)
    columns = boxes_of(labels), classes_of(labels), difficulty_of(labels)
    return Source(record["height"], record["width"], read, *columns, outlines, oriented)

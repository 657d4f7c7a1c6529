"""Times ShipEvaluator beside pycocotools and Detectron2's C++ evaluator, on made-up marinas."""

import argparse
import time

import numpy as np
import torch
from coco_reference import average_precision
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.evaluation.fast_eval_api import COCOeval_opt
from detectron2.structures import Boxes, BoxMode, Instances
from numpy.typing import NDArray

from fdnet_d2.evaluation import ShipEvaluator

Array = NDArray[np.float32]
DETECTIONS_PER_SHIP = 3


def marina(rng: np.random.Generator, ships: int) -> tuple[Array, Array, Array]:
    """Labels and detections as XYXY, and scores."""
    corner = rng.uniform(0, 50 * np.sqrt(ships), (ships, 2))
    labels = np.hstack([corner, corner + rng.uniform(20, 60, (ships, 2))]).astype(np.float32)
    found = labels.repeat(DETECTIONS_PER_SHIP, axis=0)
    found += rng.normal(0, 3, found.shape)
    return labels, found, rng.random(len(found), np.float32)


def ours(images: list[tuple[Array, Array, Array]]) -> str:
    name, label = f"marinas_{id(images)}", {"bbox_mode": BoxMode.XYXY_ABS, "category_id": 0}
    records = [
        {"image_id": index, "annotations": [label | {"bbox": box} for box in labels.tolist()]}
        for index, (labels, _, _) in enumerate(images)
    ]
    DatasetCatalog.register(name, lambda: records)
    MetadataCatalog.get(name).thing_classes = ["ship"]
    evaluator = ShipEvaluator(name)
    for record, (_, boxes, scores) in zip(records, images, strict=True):
        found = Instances((1, 1), pred_boxes=Boxes(torch.tensor(boxes)))
        found.scores, found.pred_classes = torch.tensor(scores), torch.zeros(len(scores))
        evaluator.process([record], [{"instances": found}])
    figures = evaluator.evaluate()
    DatasetCatalog.remove(name)
    return "AP {AP:.1f}  AP50 {AP50:.1f}".format_map(figures["bbox_uncapped"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1)
    parser.add_argument("--ships", type=int, default=600, help="in each image")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    images = [marina(rng, arguments.ships) for _ in range(arguments.images)]
    truths, found = [image[0] for image in images], [image[1:] for image in images]
    for name, score in {
        "ShipEvaluator": lambda: ours(images),
        "Detectron2's COCOeval_opt": lambda: average_precision(truths, found, COCOeval_opt, True),
        "pycocotools": lambda: average_precision(truths, found, by_size=True),
    }.items():
        started = time.perf_counter()
        ap = score()
        print(f"{name}: {time.perf_counter() - started:.3f} s, {ap}", flush=True)


if __name__ == "__main__":
    main()

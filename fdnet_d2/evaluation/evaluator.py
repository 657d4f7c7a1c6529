"""The Detectron2 evaluator."""

from collections import ChainMap
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.evaluation import DatasetEvaluator
from detectron2.structures import Instances
from detectron2.utils import comm

from fdnet_d2.evaluation.boxes import Floats, Labels, Predictions
from fdnet_d2.evaluation.matching import Matcher
from fdnet_d2.evaluation.metrics import (
    AREAS,
    Precision,
    at_thresholds,
    best_threshold,
    median_errors,
)
from fdnet_d2.evaluation.mistakes import worst_mistakes
from fdnet_d2.evaluation.results import write_results

PAPER_CAP = 100
CURVE_IOUS = (0.5, 0.75, 0.9)


def _as_rows(instances: Instances) -> Floats:
    columns = [instances.pred_boxes.tensor, instances.scores, instances.pred_classes]
    if instances.has("pred_rotated_boxes"):
        columns.append(instances.pred_rotated_boxes.tensor)
    return np.column_stack([column.detach().float().cpu().numpy() for column in columns])


class ShipEvaluator(DatasetEvaluator):
    """COCO's figures at the paper's 100 detections and uncapped, and the best threshold by F1.

    Labels come from the DatasetCatalog. Sizes go by box area, and a difficult object is neither
    missed nor false. A figure with no ship to be measured on is NaN. Rotated detections
    of labels with polygons also get "rbox" figures, and then decide the threshold and the mistakes.
    """

    def __init__(self, dataset_name: str, output_dir: str | Path | None = None) -> None:
        self._dataset_name = dataset_name
        self._output_dir = output_dir
        self.reset()

    def reset(self) -> None:
        self._found: dict[int | str, tuple[Floats, Floats]] = {}

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for record, output in zip(inputs, outputs, strict=True):
            paper = output.get("paper_instances", output["instances"])
            self._found[record["image_id"]] = _as_rows(paper), _as_rows(output["instances"])

    def evaluate(self) -> dict[str, dict[str, float]]:
        """The figures on the main process, and nothing on the others."""
        found = ChainMap(*comm.gather(self._found))
        if not comm.is_main_process():
            return {}
        records = DatasetCatalog.get(self._dataset_name)
        classes = MetadataCatalog.get(self._dataset_name).thing_classes
        nothing = np.empty((0, 6))
        per_image = [found.get(record["image_id"], (nothing, nothing)) for record in records]
        capped = Predictions.from_arrays([paper for paper, _ in per_image]).capped(PAPER_CAP)
        detections = Predictions.from_arrays([everything for _, everything in per_image])
        labels = Labels.from_records(records, detections.is_rotated)

        plain = Matcher(labels.plain(), detections)
        matcher = Matcher(labels, detections) if labels.is_rotated else plain
        matches = matcher.match(0.5)
        precisions = {
            "bbox": Precision.measure(Matcher(labels.plain(), capped), len(classes)),
            "bbox_uncapped": Precision.measure(plain, len(classes)),
        }
        if labels.is_rotated:
            precisions["rbox"] = Precision.measure(matcher, len(classes))
        figures = {protocol: precision.figures() for protocol, precision in precisions.items()}
        figures["best"] = best_threshold(detections, matches)
        if labels.is_rotated:
            figures["rbox"] |= median_errors(matcher, matches, figures["best"]["threshold"])
        if self._output_dir is None:
            return figures

        sweep = at_thresholds(detections, matches, np.linspace(0.01, 1, 100))
        file_names = [str(record["file_name"]) for record in records]
        ships = plain.labels[matches.wanted]
        details = {
            "dataset": self._dataset_name,
            "images": len(records),
            "difficult": int(labels.difficult.sum()),
            "ships": {
                name: int(((ships.area >= low) & (ships.area <= high)).sum())
                for name, (low, high) in AREAS.items()
            },
            "classes": [
                {"name": name, "ships": int((ships.category == category).sum())}
                | precisions["bbox_uncapped"].figures(category)
                for category, name in enumerate(classes)
            ],
            "curves": {
                protocol: {str(iou): precision.curve(iou) for iou in CURVE_IOUS}
                for protocol, precision in precisions.items()
            },
            "by_threshold": {name: values.round(2).tolist() for name, values in sweep.items()},
            **worst_mistakes(matcher, matches, figures["best"]["threshold"], file_names),
        }
        write_results(Path(self._output_dir), figures | details)
        return figures

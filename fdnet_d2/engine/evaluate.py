"""Scoring a model on data sets."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.structures import Boxes, Instances, RotatedBoxes
from detectron2.utils import comm
from torch import nn

from fdnet_d2.data.catalog import register_folder
from fdnet_d2.data.records import WHOLE_IMAGE_PIXELS, Record, image_tensor, read_record
from fdnet_d2.engine.configs import set_class_count
from fdnet_d2.engine.datasets import Datasets, digest_of_names, shared_classes
from fdnet_d2.engine.networks import load_model
from fdnet_d2.engine.predictor import TorchTileDetector, describe
from fdnet_d2.engine.run import EVALUATION, MANIFEST, WEIGHTS, Run, exclusive
from fdnet_d2.errors import FDNetError
from fdnet_d2.evaluation import ShipEvaluator
from fdnet_d2.evaluation.results import RESULTS_FILE
from fdnet_d2.geometry.rotated import smallest_rectangles
from fdnet_d2.modeling import imagenet
from fdnet_d2.scenes.options import Options
from fdnet_d2.scenes.plan import Plan
from fdnet_d2.scenes.scan import scan

Figures = dict[str, dict[str, float]]

logger = logging.getLogger(__name__)


def _detect(cfg: CfgNode, model: nn.Module, record: Record) -> dict[str, Any]:
    size = record["height"], record["width"]
    if size[0] * size[1] <= WHOLE_IMAGE_PIXELS:
        return model([{"image": image_tensor(read_record(record), cfg.INPUT.FORMAT)}])[0]
    description = describe(model, (), cfg.MODEL.VFNET.SCORE_THRESH_TEST)
    plan = Plan(record["file_name"], description, Options())
    ships = plan.finish(list(scan(TorchTileDetector(model, description, cfg.INPUT.FORMAT), plan)))
    boxes, scores, classes = map(torch.from_numpy, (ships.boxes, ships.scores, ships.classes))
    found = Instances(size, pred_boxes=Boxes(boxes), scores=scores, pred_classes=classes)
    if ships.oriented:
        found.pred_rotated_boxes = RotatedBoxes(smallest_rectangles(ships.outlines))
    return {"instances": found}


@torch.no_grad()
def evaluate(
    cfg: CfgNode, model: nn.Module, datasets: Mapping[str, str], output: Path | None
) -> dict[str, Figures]:
    """Score each {label: catalog name}, into output/label. Only the main process gets figures."""
    was_training, results = model.training, {}
    model.eval()
    model.paper_protocol = True  # type: ignore[assignment]
    for label, name in datasets.items():
        evaluator = ShipEvaluator(name, output / label if output else None)
        records = DatasetCatalog.get(name)
        logger.info("Scoring %d images of %s", len(records), label)
        for record in records[comm.get_rank() :: comm.get_world_size()]:
            evaluator.process([record], [_detect(cfg, model, record)])
        results[label] = evaluator.evaluate()
        for protocol, figures in results[label].items():
            line = ", ".join(f"{key} {value:.2f}" for key, value in figures.items())
            logger.info("%s %s: %s", label, protocol, line)
    model.paper_protocol = False  # type: ignore[assignment]
    model.train(was_training)
    return results


def evaluate_weights(cfg: CfgNode) -> dict[str, Figures]:
    """Score MODEL.WEIGHTS on DATASETS.TEST, into OUTPUT_DIR/inference."""
    cfg, tests = cfg.clone(), Datasets.from_config(cfg).test
    if not tests:
        raise FDNetError("There is nothing to score. Name a data set in DATASETS.TEST.")
    set_class_count(cfg, len(shared_classes(list(tests.values()))))
    return evaluate(
        cfg, load_model(cfg, cfg.MODEL.WEIGHTS), tests, Path(cfg.OUTPUT_DIR, "inference")
    )


def default_weights(cfg: CfgNode) -> str:
    """The final model in OUTPUT_DIR, unless the config names a trained model of its own."""
    folder, named = Path(cfg.OUTPUT_DIR), cfg.MODEL.WEIGHTS
    started_from = Run.open(folder).cfg.MODEL.WEIGHTS if (folder / MANIFEST).exists() else ""
    is_own = named not in ("", started_from) and not named.startswith(imagenet.PREFIX)
    return named if is_own else str(folder / WEIGHTS)


def evaluate_run(folder: Path, data: Path | None) -> list[Path]:
    """Score a run on its own held-out data, or on another folder. Gives the result files."""
    run = Run.open(folder)
    model = run.load_model()
    if data is None:
        if run.data and not Path(run.data).exists():
            raise FDNetError(f"{folder} was trained on {run.data}, which is gone. Give DATA too.")
        tests = Datasets.from_config(run.cfg, run.classes).test
    else:
        tests = _held_out_splits(run, data)
    with exclusive(run.folder):
        evaluate(run.cfg, model, tests, run.folder / EVALUATION)
    return [run.folder / EVALUATION / label / RESULTS_FILE for label in tests]


def _held_out_splits(run: Run, data: Path) -> dict[str, str]:
    """A folder's validation and test splits, or all of it if it is unsplit and new to the run."""
    names = register_folder(data, run.classes)
    is_own = str(data.resolve()) == run.data
    is_own |= digest_of_names(DatasetCatalog.get(names["train"])) == run.images
    splits: list[str] = [split for split in ("val", "test") if split in names]
    if not is_own and MetadataCatalog.get(names["val"]).held_out:
        splits = splits[1:] or ["all"]
    # Under labels of their own, so that the run's first scores stay.
    return {f"{data.resolve().name}-{split}": names[split] for split in splits}

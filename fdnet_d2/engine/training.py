"""A whole run: claim the folder, train or resume, score, and write the report."""

import errno
import json
import logging
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm

from fdnet_d2.engine import run as files
from fdnet_d2.engine.configs import flatten, set_class_count
from fdnet_d2.engine.datasets import Datasets, digest_of_names, shared_classes
from fdnet_d2.engine.evaluate import Figures, evaluate
from fdnet_d2.engine.fitting import fit_to_labels
from fdnet_d2.engine.hooks import ProgressBar
from fdnet_d2.engine.logs import logging_to, metric_names
from fdnet_d2.engine.reporting import write_report
from fdnet_d2.engine.run import Run
from fdnet_d2.engine.trainer import FDNetTrainer
from fdnet_d2.engine.weights import load_trained, read_weights, save_weights
from fdnet_d2.errors import FDNetError
from fdnet_d2.files import write_atomically

logger = logging.getLogger(__name__)

_FIXED_ON_RESUME = ("MODEL.", "SOLVER.OPTIMIZER", "SOLVER.IMS_PER_BATCH", "DATASETS.TRAIN")
_FREE_ON_RESUME = ("MODEL.DEVICE", "MODEL.WEIGHTS", "MODEL.PRECISION")


def train(cfg: CfgNode, resume: bool = False, progress_bar: bool = False) -> Run:
    """Every process of a launch calls this. A run that has finished is left as it is."""
    cfg, folder = cfg.clone(), Path(cfg.OUTPUT_DIR).expanduser()
    cfg.defrost()
    cfg.OUTPUT_DIR = str(folder)
    files.check_unused(folder, resume)
    if (folder / files.MANIFEST).exists() and Run.open(folder).finished:
        logger.warning("%s has finished, and stays as it is.", folder)
        return Run.open(folder)

    # All that can be refused comes before anything is written.
    datasets = Datasets.from_config(cfg)
    records = datasets.training_records(cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS)
    classes = shared_classes([*datasets.train.values(), *datasets.test.values()])
    set_class_count(cfg, len(classes))
    if cfg.INPUT.FIT_TO_LABELS:
        fit_to_labels(cfg, records)
    if cfg.DATASETS.FOLDER:
        cfg.DATASETS.FOLDER = str(Path(cfg.DATASETS.FOLDER).expanduser().resolve())
    run = Run(folder, classes, cfg.DATASETS.FOLDER, digest_of_names(records))
    if (folder / files.CONFIG).exists():
        _check_same_run(cfg, run)
    cfg.SEED = comm.all_gather(cfg.SEED if cfg.SEED >= 0 else secrets.randbelow(2**31))[0]
    torch.backends.cudnn.benchmark = cfg.CUDNN_BENCHMARK
    trainer = FDNetTrainer(cfg, records, dict(islice(datasets.test.items(), 1)))
    is_trained = (folder / files.WEIGHTS).exists()
    if not is_trained:
        trainer.resume_or_load(resume)
    comm.synchronize()

    with ExitStack() as stack:
        stack.enter_context(_explaining_a_full_disk(folder))
        if comm.is_main_process():
            stack.enter_context(files.exclusive(folder))
            files.check_unused(folder, resume)
            run.save()
            write_atomically(folder / files.CONFIG, cfg.dump())
            stack.enter_context(logging_to(folder / files.LOG))
            if progress_bar:
                trainer.register_hooks([ProgressBar()])
                names = ", ".join(map(repr, classes))
                summary = f"Training on {len(records):,} images of {names}, on {trainer.device}"
                print(summary, file=sys.stderr)
        if is_trained:
            stored = read_weights(folder / files.WEIGHTS)
            load_trained(trainer.network, stored["model"], folder / files.WEIGHTS)
            trainer.iter = stored["iterations"]
        else:
            trainer.train()
        if comm.is_main_process() and not is_trained:
            extras = {"classes": classes, "config": cfg.dump(), "iterations": trainer.iter}
            save_weights(folder / files.WEIGHTS, trainer.network, **extras)
        results = evaluate(cfg, trainer.network, datasets.test, folder / files.EVALUATION)
        if comm.is_main_process():
            _finish(run, trainer, datasets, results)
    return run


@contextmanager
def _explaining_a_full_disk(folder: Path) -> Iterator[None]:
    """Logs and metrics are appended to, and so meet it before any checkpoint does."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise FDNetError(
            f"Cannot write to {folder}: {error.strerror}. Its last checkpoint is intact. "
            "Free some space, then add --resume."
        ) from error


def _check_same_run(cfg: CfgNode, run: Run) -> None:
    """Refuse what the checkpoint cannot go on with, and take over the run's seed."""
    earlier = Run.open(run.folder)
    before = dict(flatten(earlier.cfg))
    # The same folder may have been mended since, and the same images may have moved.
    if earlier.classes != run.classes or (
        earlier.data != run.data and earlier.images != run.images
    ):
        raise FDNetError(
            f"{run.folder} was started on other data ({earlier.data or before['DATASETS.TRAIN']}, "
            f"classes {earlier.classes}). Resume it on that, or choose another folder."
        )
    for key, value in flatten(cfg):
        is_fixed = key.startswith(_FIXED_ON_RESUME) and key not in _FREE_ON_RESUME
        # Through JSON, since a stored config has lists where the defaults have tuples.
        if is_fixed and json.dumps(value) != json.dumps(before[key]):
            raise FDNetError(
                f"{run.folder} was started with {key} {before[key]}, and cannot go on with "
                f"{value}. Resume it as it was, or choose another folder."
            )
    if cfg.SEED < 0:
        cfg.SEED = earlier.cfg.SEED


def _finish(
    run: Run, trainer: FDNetTrainer, datasets: Datasets, results: dict[str, Figures]
) -> None:
    # The first is the validation split. A test split after it chooses nothing.
    if figures := next(iter(results.values()), None):
        run.threshold = figures["best"]["threshold"]
        run.save()
        with (run.folder / files.METRICS).open("a") as metrics:
            print(json.dumps({"iteration": trainer.iter - 1} | metric_names(figures)), file=metrics)
    write_report(run, trainer.network.eval(), datasets, trainer.data_loader)
    (run.folder / files.CHECKPOINT).unlink(missing_ok=True)
    run.finished = True
    run.save()

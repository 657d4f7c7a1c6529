"""The paper's parts one by one, on a small model at equal steps.

python benchmarks/ablation.py SSDD GOOGLE_EARTH [--output FOLDER] [--jobs N]

Stop it at any time: the same command goes on where it was, and prints what is finished.
"""

import argparse
import json
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import mean

import torch
from cpu_timing import in_turns, seconds_of
from detectron2.config import CfgNode

from fdnet_d2.engine.configs import CONFIGS, set_class_count
from fdnet_d2.engine.datasets import Datasets
from fdnet_d2.engine.presets import folder_config
from fdnet_d2.engine.trainer import FDNetTrainer
from fdnet_d2.engine.training import train

PARTS = {
    "DCNv2 backbone": "MODEL.RESNETS.DEFORM_ON_PER_STAGE [False,True,True,True]",
    "EFPN": "MODEL.EFPN.ENABLED True",
    "ABFI": "MODEL.ABFI.ENABLED True",
    "crop mosaic": "INPUT.CROP_MOSAIC.PROBABILITY 0.5",
    "large-scale jitter": "INPUT.JITTER.ENABLED True",
    # A third of the steps, as in the paper.
    "SWA": "SOLVER.EPOCHS 8 SOLVER.DECAY_EPOCHS (4,) SOLVER.SWA.EPOCHS 4",
}
ROWS = {"plain VFNet": "", **PARTS, "all": " ".join(PARTS.values())}
SEEDS = {row: range(1 if row in PARTS else 3) for row in ROWS}
SCORED_SPLITS = {"ssdd": "test", "google_earth": "val"}


def run_folder(output: Path, name: str, row: str, seed: int) -> Path:
    return output / f"{name}-{row.replace(' ', '_')}-{seed}"


def row_config(data: Path, split: str, row: str, seed: int, folder: Path) -> CfgNode:
    overrides = f"{ROWS[row]} SEED {seed} DATASETS.TEST ['{split}']".split()
    preset = str(CONFIGS / "ablation/small_vfnet.yaml")
    return folder_config(data, folder, preset=preset, overrides=overrides)


def timers(cfg: CfgNode) -> tuple[Callable[[], float], Callable[[], float]]:
    """Of a training step with its data, and of detection in one sample."""
    set_class_count(cfg, 1)
    trainer = FDNetTrainer(cfg, Datasets.from_config(cfg).training_records(True), {})
    trainer.resume_or_load(resume=False)
    model, batches = trainer.network, iter(trainer.data_loader)
    sample = next(batches)[:1]

    def step() -> None:
        trainer.optimizer.zero_grad()
        sum(model.train()(next(batches)).values()).backward()
        trainer.optimizer.step()

    @torch.no_grad()
    def detect() -> None:
        model.eval()(sample)

    return partial(seconds_of, step), partial(seconds_of, detect)


def print_times(ssdd: Path, output: Path) -> None:
    """Apart from the runs, which share the machine."""
    works = [x for row in ROWS for x in timers(row_config(ssdd, "test", row, 0, output))]
    times = [f"{seconds * 1000:.0f}" for seconds in in_turns(works, 9)]
    print("\n| ms | training step | detection |\n|---|---|---|")
    for cells in zip(ROWS, times[::2], times[1::2], strict=True):
        print("|", " | ".join(cells), "|")


def print_table(output: Path) -> None:
    print("| uncapped AP / AP50 |", " | ".join(SCORED_SPLITS), "|\n|---|---|---|")
    for row, seeds in SEEDS.items():
        cells = []
        for name, split in SCORED_SPLITS.items():
            folders = (run_folder(output, name, row, seed) for seed in seeds)
            files = (folder / "evaluation" / split / "results.json" for folder in folders)
            runs = [json.loads(f.read_bytes())["bbox_uncapped"] for f in files if f.exists()]
            means = (f"{mean(run[key] for run in runs):.1f}" for key in ("AP", "AP50") if runs)
            each = ", ".join(f"{run['AP']:.1f}" for run in runs)
            cells.append(" / ".join(means) + (f" (AP {each})" if len(runs) > 1 else ""))
        print("|", " | ".join([row, *cells]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in SCORED_SPLITS:
        parser.add_argument(name, type=Path)
    parser.add_argument("--output", type=Path, default=Path("output/ablation"))
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time, to fill a GPU")
    arguments = parser.parse_args()
    output = arguments.output
    runs = [
        row_config(vars(arguments)[name], split, row, seed, run_folder(output, name, row, seed))
        for name, split in SCORED_SPLITS.items()
        for row, seeds in SEEDS.items()
        for seed in seeds
    ]
    try:
        with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:
            list(pool.map(partial(train, resume=True), runs))
    finally:
        print_table(output)
    print_times(arguments.ssdd, output)


if __name__ == "__main__":
    main()

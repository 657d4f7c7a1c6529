"""Make a finished run one of the package's ready models."""

import argparse
from pathlib import Path

from fdnet_d2 import ready
from fdnet_d2.engine.exporting import export_run
from fdnet_d2.engine.run import Run
from fdnet_d2.engine.weights import save_weights

SUITS = {"optical": ("optical", (0.3, 10.0)), "sar": ("SAR", (1.0, 15.0))}


def pack(folder: Path, name: str) -> None:
    run, (sensor, gsd_range) = Run.open(folder), SUITS[name]
    export_run(folder, ready.FOLDER / f"{name}.onnx", int8=True, sensor=sensor, gsd_range=gsd_range)
    cfg = run.cfg.clone()
    cfg.DATASETS.FOLDER = cfg.OUTPUT_DIR = cfg.MODEL.WEIGHTS = ""
    save_weights(
        ready.FOLDER / f"{name}.pth", run.load_model(), classes=run.classes, config=cfg.dump()
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("name", choices=ready.NAMES)
    pack(**vars(parser.parse_args()))

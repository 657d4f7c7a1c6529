"""The config for training on a folder of labels, from a few choices."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch
from detectron2.config import CfgNode

from fdnet_d2 import ready
from fdnet_d2.engine.configs import CONFIGS, default_config, load_config, move_to, override
from fdnet_d2.engine.fitting import FITTED_KEYS
from fdnet_d2.engine.run import CONFIG, MANIFEST, WEIGHTS
from fdnet_d2.engine.weights import read_weights
from fdnet_d2.errors import FDNetError
from fdnet_d2.modeling import imagenet

PRESETS = sorted(path.stem for path in (CONFIGS / "presets").glob("*.yaml"))
FINE_TUNING_LR_FACTOR = 0.3


def folder_config(
    data: Path,
    output: Path,
    *,
    preset: str | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    resume: bool = False,
    oriented: bool | None = None,
    start_from: str | None = None,
    overrides: Sequence[str] = (),
) -> CfgNode:
    """A run that is resumed keeps its own settings, but for those given again here."""
    if epochs is not None and minutes is not None:
        raise FDNetError("Give --epochs or --minutes, not both.")
    if minutes is not None and not 0 < minutes < math.inf:
        raise FDNetError(f"--minutes is {minutes}. Give a time above zero.")
    if resume and (output / MANIFEST).exists() and (output / CONFIG).exists():
        cfg = load_config(output / CONFIG)
        if (torch.device(cfg.MODEL.DEVICE).index or 0) >= torch.cuda.device_count():
            move_to(cfg, "cpu" if cfg.MODEL.DEVICE == "cpu" else default_config().MODEL.DEVICE)
    else:
        given = override(default_config(), overrides).MODEL
        cfg = _starting_config(preset, start_from, given.DEVICE)
        is_oriented = cfg.MODEL.VFNET.ORIENTED if oriented is None else oriented
        cfg.INPUT.CROP_MOSAIC.ROTATE_POLYGONS |= is_oriented or given.VFNET.ORIENTED
    cfg.DATASETS.FOLDER, cfg.OUTPUT_DIR = str(data), str(output)
    if oriented is not None:
        cfg.MODEL.VFNET.ORIENTED = oriented
    cfg.INPUT.FIT_TO_LABELS &= not set(FITTED_KEYS) & set(overrides)
    if epochs is not None:
        is_swa_given = "SOLVER.SWA.EPOCHS" in overrides[::2]
        swa = override(cfg.clone(), overrides).SOLVER.SWA.EPOCHS if is_swa_given else None
        planned = cfg.SOLVER.EPOCHS + cfg.SOLVER.SWA.EPOCHS
        cfg.TEST.EVAL_EPOCHS = math.ceil(cfg.TEST.EVAL_EPOCHS * epochs / max(planned, 1))
        _fit_epochs(cfg.SOLVER, epochs, swa)
    if epochs is not None or minutes is not None:
        cfg.SOLVER.MINUTES = minutes or 0.0
    return override(cfg, overrides)


def _starting_config(preset: str | None, start_from: str | None, device: str) -> CfgNode:
    if preset is not None and preset not in PRESETS and not Path(preset).is_file():
        raise FDNetError(
            f"There is no preset {preset!r}. Use {', '.join(PRESETS)} or a config file."
        )
    trained = None
    if start_from is not None:
        if not start_from.startswith(imagenet.PREFIX):
            path = ready.resolve(start_from, ".pth").resolve()
            start_from = str(path / WEIGHTS if path.is_dir() else path)
        if stored := read_weights(start_from).get("config"):
            trained = CfgNode.load_cfg(stored)
    # The paper's recipe would not suit a network that Muon trained on small samples.
    is_small = device == "cpu" or (trained is not None and trained.SOLVER.OPTIMIZER == "muon")
    name = preset or ("small" if is_small else "paper")
    cfg = load_config(CONFIGS / "presets" / f"{name}.yaml" if name in PRESETS else name)
    cfg.INPUT.FIT_TO_LABELS |= name == "small"
    if trained is not None:
        _take_network(cfg, trained)
    if start_from is not None:
        cfg.MODEL.WEIGHTS = start_from
    cfg.DATASETS.TRAIN = cfg.DATASETS.TEST = ()
    return cfg


def _take_network(cfg: CfgNode, trained: CfgNode) -> None:
    """The network is the trained one. How it learns stays with the preset, but more gently."""
    device, precision = cfg.MODEL.DEVICE, cfg.MODEL.PRECISION
    cfg.MODEL = default_config().MODEL  # a key that the stored config lacks had its default then
    cfg.MODEL.merge_from_other_cfg(trained.MODEL)
    cfg.MODEL.DEVICE, cfg.MODEL.PRECISION = device, precision
    cfg.INPUT.FORMAT, cfg.INPUT.TRAIN_SIZE = trained.INPUT.FORMAT, trained.INPUT.TRAIN_SIZE
    cfg.INPUT.FIT_TO_LABELS = False
    cfg.SOLVER.BASE_LR *= FINE_TUNING_LR_FACTOR


def _fit_epochs(solver: CfgNode, epochs: int, swa_epochs: int | None) -> None:
    """Stretch the schedule so that, with SWA, it lasts `epochs`."""
    if swa_epochs is None:
        total = solver.EPOCHS + solver.SWA.EPOCHS
        swa_epochs = min(math.ceil(epochs * solver.SWA.EPOCHS / total), epochs - 1)
    if not 0 <= swa_epochs <= epochs:
        raise FDNetError(
            f"--epochs {epochs} has no room for {swa_epochs} of SWA. Give more epochs."
        )
    if (main := epochs - swa_epochs) != solver.EPOCHS:
        stretch = main / max(solver.EPOCHS, 1)
        solver.DECAY_EPOCHS = tuple(epoch * stretch for epoch in solver.DECAY_EPOCHS)
    solver.EPOCHS, solver.SWA.EPOCHS = main, swa_epochs

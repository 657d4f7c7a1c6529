"""Reading configs and overrides, with errors that name the key."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import CfgNode, get_cfg

from fdnet_d2.errors import FDNetError
from fdnet_d2.registration import add_fdnet_config

CONFIGS = Path(__file__).parents[1] / "configs"
# Detectron2's keys that our trainer does not read, and what to set in their place.
REPLACED_KEYS = {
    "SOLVER.STEPS": "SOLVER.DECAY_EPOCHS",
    "SOLVER.LR_SCHEDULER_NAME": "SOLVER.DECAY",
    "SOLVER.AMP.ENABLED": "MODEL.PRECISION",
    "TEST.EVAL_PERIOD": "TEST.EVAL_EPOCHS",
    "INPUT.MIN_SIZE_TRAIN": "INPUT.TRAIN_SIZE",
    "INPUT.MIN_SIZE_TEST": "MODEL.VFNET.INPUT_SCALE",
}


def default_config() -> CfgNode:
    cfg = get_cfg()
    add_fdnet_config(cfg)
    return cfg


def flatten(cfg: CfgNode, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in cfg.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def load_config(path: str | Path, overrides: Sequence[str] = ()) -> CfgNode:
    """`path` may also name one of the package's configs, such as fdnet_dior.yaml."""
    found = next((file for file in (Path(path), CONFIGS / path) if file.is_file()), None)
    if found is None:
        raise FDNetError(
            f"There is no config file {str(path)!r}. Give one such as fdnet_dior.yaml."
        )
    cfg = default_config()
    try:
        # A config may come with a stranger's weights, so it must not run code either.
        cfg.merge_from_file(str(found), allow_unsafe=False)
    except (KeyError, ValueError, AssertionError, OSError, TypeError, yaml.YAMLError) as error:
        raise FDNetError(f"Cannot use {found}: {error}. Mend that in the file.") from error
    settings, defaults = dict(flatten(cfg)), dict(flatten(default_config()))
    for key, ours in REPLACED_KEYS.items():
        if settings[key] and settings[key] != defaults[key]:
            raise FDNetError(
                f"{found} sets {key}, which FD-Net's trainer does not read. Set {ours}."
            )
    return override(cfg, overrides)


def override(cfg: CfgNode, overrides: Sequence[str]) -> CfgNode:
    if len(overrides) % 2:
        raise FDNetError(
            f"Overrides come as KEY VALUE pairs, but these do not: {' '.join(overrides)}"
        )
    current = dict(flatten(cfg))
    for key, value in zip(overrides[::2], overrides[1::2], strict=True):
        if key not in current:
            raise FDNetError(f"There is no config key {key}. docs/configuration.md lists ours.")
        if key in REPLACED_KEYS:
            raise FDNetError(f"FD-Net's trainer does not read {key}. Set {REPLACED_KEYS[key]}.")
        try:
            # yacs takes neither 2 for a float nor a folder named 2 for a string.
            kind = type(current[key])
            typed = float(value) if kind is float else repr(value) if kind is str else value
            cfg.merge_from_list([key, typed])
        except (ValueError, AssertionError) as error:
            raise FDNetError(
                f"{key} cannot be {value}. Give a value like {current[key]!r}."
            ) from error
    return cfg


def set_class_count(cfg: CfgNode, count: int) -> None:
    for head in (cfg.MODEL.VFNET, cfg.MODEL.RETINANET, cfg.MODEL.ROI_HEADS):
        head.NUM_CLASSES = count


def move_to(cfg: CfgNode, device: str) -> None:
    """A half precision that was chosen for one kind of device may only be emulated by another."""
    if not cfg.MODEL.DEVICE.startswith(device) and cfg.MODEL.PRECISION != "fp32":
        cfg.MODEL.PRECISION = "auto"
    cfg.MODEL.DEVICE = device

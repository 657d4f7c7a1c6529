"""Choosing the input's scale and size from the ships in the labels."""

import logging
from collections.abc import Sequence

import numpy as np
from detectron2.config import CfgNode

from fdnet_d2.data.annotations import boxes_of
from fdnet_d2.data.records import Record

FITTED_KEYS = ("MODEL.VFNET.INPUT_SCALE", "INPUT.TRAIN_SIZE")
# The median ship should span some four cells of the finest level.
MEDIAN_SHIP_SIDE = 36
SCALES = np.array([0.5, 1.0, 1.5, 2.0])
# As the network sees it, after scaling.
SAMPLE_SIDES = (384, 512)
MOST_RECORDS = 2000

logger = logging.getLogger(__name__)


def fit_to_labels(cfg: CfgNode, records: Sequence[Record]) -> None:
    labelled = [record["annotations"] for record in records if record["annotations"]]
    boxes = np.concatenate([boxes_of(x) for x in labelled[:: len(labelled) // MOST_RECORDS + 1]])
    sides = boxes[:, 2:] - boxes[:, :2]
    wanted = MEDIAN_SHIP_SIDE / np.median(np.sqrt(sides.prod(axis=1)).clip(1))
    scale = float(SCALES[np.abs(np.log(SCALES / wanted)).argmin()])
    # A sample must have room for all but the longest ships.
    side = np.clip(1.3 * scale * np.quantile(sides.max(axis=1), 0.95), *SAMPLE_SIDES) // 32 * 32
    cfg.MODEL.VFNET.INPUT_SCALE, cfg.INPUT.TRAIN_SIZE = scale, int(side / scale)
    cfg.INPUT.FIT_TO_LABELS = False
    logger.info(
        "For these ships, %s is %g and %s is %d",
        FITTED_KEYS[0],
        scale,
        FITTED_KEYS[1],
        side / scale,
    )

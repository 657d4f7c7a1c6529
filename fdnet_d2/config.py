"""FD-Net's config keys. docs/configuration.md explains each; the defaults are the paper's."""

from detectron2.config import CfgNode


def add_config_keys(cfg: CfgNode) -> None:
    """Detectron2's own defaults stay as they are, so that other projects are unaffected."""
    cfg.MODEL.PRECISION = "auto"
    cfg.MODEL.EFPN = CfgNode({"ENABLED": True})
    cfg.MODEL.ABFI = CfgNode({"ENABLED": True, "EXPANSION": 8})

    head = cfg.MODEL.VFNET = CfgNode()
    head.NUM_CLASSES = 1
    head.INPUT_SCALE = 1.0
    head.IN_FEATURES = ["p3", "p4", "p5", "p6", "p7"]
    head.NUM_CONVS = 3
    head.GROUP_NORM = True
    head.BOX_STRIDES = 8.0
    head.ANCHOR_STRIDES = 8.0
    head.CANDIDATES_PER_LEVEL = 9
    head.POSITIVE_FOR_EVERY_SHIP = False
    head.VARIFOCAL_ALPHA = 0.75
    head.VARIFOCAL_GAMMA = 2.0
    head.BOX_LOSS_WEIGHTS = (1.5, 2.0)
    head.SCORE_THRESH_TEST = 0.05
    head.NMS_THRESH_TEST = 0.6
    head.ORIENTED = False
    head.ROTATED_NMS_THRESH_TEST = 0.3

    cfg.INPUT.TRAIN_SIZE = 800
    cfg.INPUT.FIT_TO_LABELS = False
    cfg.INPUT.SENSOR_PROBABILITY = 0.0
    cfg.INPUT.CROP_MOSAIC = CfgNode()
    cfg.INPUT.CROP_MOSAIC.PROBABILITY = 0.5
    cfg.INPUT.CROP_MOSAIC.SCALE_RANGE = (1.0, 1.0)
    cfg.INPUT.CROP_MOSAIC.ON_SHIP = 1.0
    cfg.INPUT.CROP_MOSAIC.ROTATE_POLYGONS = True
    cfg.INPUT.JITTER = CfgNode({"ENABLED": True, "SCALE_RANGE": (0.1, 2.0)})

    cfg.DATASETS.FOLDER = ""
    cfg.DATALOADER.SHIP_COUNT_POWER = 0.0
    cfg.DATALOADER.CACHE_MB = 0

    cfg.SOLVER.OPTIMIZER = "sgd"
    cfg.SOLVER.EPOCHS = 24
    cfg.SOLVER.MINUTES = 0.0
    cfg.SOLVER.DECAY = "step"
    cfg.SOLVER.DECAY_EPOCHS = (16, 22)
    cfg.SOLVER.BACKBONE_LR_FACTOR = 1.0
    cfg.SOLVER.OFFSET_LR_FACTOR = 1.0
    cfg.SOLVER.SWA = CfgNode({"EPOCHS": 12, "LR_FACTOR": 1.0, "END_FACTOR": 0.01})
    cfg.TEST.EVAL_EPOCHS = 0
    cfg.TEST.EVAL_IMAGES = 0

"""Settings under which a whole run takes a second or two."""

_SETTINGS = {
    "MODEL.WEIGHTS": "",
    "MODEL.DEVICE": "cpu",
    "MODEL.RESNETS.DEPTH": "18",
    "MODEL.RESNETS.DEFORM_ON_PER_STAGE": "[False,True,True,True]",
    "MODEL.BACKBONE.FREEZE_AT": "5",
    "MODEL.FPN.OUT_CHANNELS": "16",
    "MODEL.VFNET.NUM_CONVS": "1",
    "INPUT.TRAIN_SIZE": "64",
    "DATALOADER.NUM_WORKERS": "0",
    "SOLVER.IMS_PER_BATCH": "2",
    "SEED": "1",
}
TINY = [word for pair in _SETTINGS.items() for word in pair]

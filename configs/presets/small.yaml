# `fdnet train --preset small`: the default on a CPU.
_BASE_: ../Base-FDNet.yaml
MODEL:
  WEIGHTS: imagenet://resnet18.tv_in1k
  # res5 would be three quarters of the weights, and ships are too small to need it.
  # The time that DCNv2 would take in the ResNet is better spent on more steps.
  RESNETS: {DEPTH: 18, OUT_FEATURES: [res3, res4], DEFORM_ON_PER_STAGE: [False, False, False, False]}
  FPN: {IN_FEATURES: [res3, res4], OUT_CHANNELS: 64}
  VFNET:
    IN_FEATURES: [p3, p4, p5, p6]
    NUM_CONVS: 2
    # Its statistics differ between crowded mosaics and open sea, which shrinks the boxes.
    GROUP_NORM: False
    ANCHOR_STRIDES: 4.0
    BOX_STRIDES: 2.0
    POSITIVE_FOR_EVERY_SHIP: True
INPUT:
  TRAIN_SIZE: 384
  CROP_MOSAIC: {PROBABILITY: 1.0, SCALE_RANGE: [0.7, 1.4], ON_SHIP: 0.8, ROTATE_POLYGONS: False}
  JITTER: {ENABLED: False}
DATALOADER:
  SHIP_COUNT_POWER: 0.5
  NUM_WORKERS: 0
  CACHE_MB: 1024
SOLVER:
  OPTIMIZER: muon
  IMS_PER_BATCH: 4
  BASE_LR: 0.0012
  BIAS_LR_FACTOR: 1.0
  BACKBONE_LR_FACTOR: 0.35
  OFFSET_LR_FACTOR: 0.1
  WEIGHT_DECAY: 0.05
  WEIGHT_DECAY_NORM: 0.0
  CLIP_GRADIENTS: {ENABLED: True, CLIP_TYPE: full_model, CLIP_VALUE: 5.0}
  WARMUP_ITERS: 50
  EPOCHS: 22
  DECAY: linear
  DECAY_EPOCHS: [7]
  SWA: {EPOCHS: 2, LR_FACTOR: 0.1}
TEST:
  EVAL_EPOCHS: 6
  EVAL_IMAGES: 40

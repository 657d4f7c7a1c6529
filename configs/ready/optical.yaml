# The ready optical model, on the folder of datasets/prepare_optical.py. docs/models.md has its card.
# It does not build on the small preset, so that tuning that leaves this recipe as it was run.
_BASE_: ../Base-FDNet.yaml
MODEL:
  WEIGHTS: imagenet://resnet18.tv_in1k
  # ONNX Runtime has no 8-bit deformable convolution, so in the ResNet it would double the time.
  RESNETS: {DEPTH: 18, OUT_FEATURES: [res3, res4], DEFORM_ON_PER_STAGE: [False, False, False, False]}
  FPN: {IN_FEATURES: [res3, res4], OUT_CHANNELS: 64}
  VFNET:
    IN_FEATURES: [p3, p4, p5, p6]
    NUM_CONVS: 2
    GROUP_NORM: False
    ANCHOR_STRIDES: 4.0
    BOX_STRIDES: 2.0
    POSITIVE_FOR_EVERY_SHIP: True
INPUT:
  TRAIN_SIZE: 384
  SENSOR_PROBABILITY: 0.5
  CROP_MOSAIC: {PROBABILITY: 0.8, SCALE_RANGE: [0.45, 1.7], ON_SHIP: 0.85}
  JITTER: {SCALE_RANGE: [0.5, 1.8]}
DATALOADER:
  SHIP_COUNT_POWER: 0.65
  NUM_WORKERS: 0
  CACHE_MB: 8000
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
  WARMUP_ITERS: 100
  MAX_ITER: 4000
  EPOCHS: 22
  DECAY: linear
  DECAY_EPOCHS: [6]
  SWA: {EPOCHS: 2, LR_FACTOR: 0.1}
TEST:
  EVAL_EPOCHS: 0
SEED: 0

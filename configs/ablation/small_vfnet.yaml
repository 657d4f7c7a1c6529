# The first row of benchmarks/ablation.py: a plain VFNet of the small preset's size, trained briefly.
_BASE_: ../baselines/vfnet_dior.yaml
MODEL:
  WEIGHTS: imagenet://resnet18.tv_in1k
  RESNETS: {DEPTH: 18, OUT_FEATURES: [res3, res4]}
  FPN: {IN_FEATURES: [res3, res4], OUT_CHANNELS: 64}
  VFNET: {IN_FEATURES: [p3, p4, p5, p6], NUM_CONVS: 2, ANCHOR_STRIDES: 4.0, BOX_STRIDES: 2.0}
INPUT:
  TRAIN_SIZE: 320
DATALOADER:
  NUM_WORKERS: 0
  CACHE_MB: 1024
SOLVER:
  OPTIMIZER: muon
  IMS_PER_BATCH: 2
  BASE_LR: 0.001
  BIAS_LR_FACTOR: 1.0
  BACKBONE_LR_FACTOR: 0.2
  OFFSET_LR_FACTOR: 0.1
  WEIGHT_DECAY: 0.05
  WEIGHT_DECAY_NORM: 0.0
  CLIP_GRADIENTS: {ENABLED: True, CLIP_TYPE: full_model, CLIP_VALUE: 5.0}
  WARMUP_ITERS: 50
  MAX_ITER: 450
  EPOCHS: 12
  DECAY: linear
  DECAY_EPOCHS: [6]
  SWA: {LR_FACTOR: 0.5}
  CHECKPOINT_PERIOD: 0
TEST:
  EVAL_EPOCHS: 0
OUTPUT_DIR: output/small_vfnet

# A small FD-Net that learns SSDD's radar ships on two processor cores.
_BASE_: presets/small.yaml
MODEL:
  RESNETS: {DEFORM_ON_PER_STAGE: [False, True, True, True]}
  VFNET: {INPUT_SCALE: 1.5, GROUP_NORM: True}
DATASETS:
  TRAIN: [ssdd_train]
  TEST: [ssdd_test]
INPUT:
  TRAIN_SIZE: 256
SOLVER:
  IMS_PER_BATCH: 2
  BASE_LR: 0.001
  BACKBONE_LR_FACTOR: 0.2
  EPOCHS: 6
  DECAY_EPOCHS: [2]
  SWA: {EPOCHS: 1}
TEST:
  EVAL_EPOCHS: 0
OUTPUT_DIR: output/fdnet_ssdd_cpu

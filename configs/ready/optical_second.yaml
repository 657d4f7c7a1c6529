# The second stage of the ready optical model, after datasets/mine_false_alarms.py. Give it --from.
_BASE_: optical.yaml
SOLVER:
  MAX_ITER: 2600
  BASE_LR: 0.0027  # of which --from takes 0.3
  DECAY_EPOCHS: [2]
SEED: 1

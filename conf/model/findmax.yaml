# @package _global_
# One attention layer that learns to find the maximum. Expect val/loss near 1e-5.
defaults:
  - override /data: max
  - override /attention: hand

model:
  _target_: attnlab.models.FindMax
  dim: 32
  heads: 1

tuned:
  adamw: { lr: 3e-3 }
trainer:
  max_steps: 1501
  val_check_interval: 250
  log_every_n_steps: 25

# @package _global_
# What the backbone's recipes share: the options that learn fastest at small sizes.
model:
  dim: 64
  depth: 2
  positions: rope
  qk_norm: true
  activation: relu2
  bias: true # gives RoPE a constant query and key to turn, so a previous-token head always forms
  zero_init: true

schedule: { shape: linear, warmup: 10, decay: 0.4 }
tuned:
  adamw: { lr: 3e-3 }
trainer:
  gradient_clip_val: null

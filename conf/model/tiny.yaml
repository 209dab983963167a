# @package _global_
# One causal attention layer and no feed-forward. Expect val/loss under 0.005, and accuracy 1.
defaults:
  - override /data: successor
  - override /attention: hand

model:
  _target_: attnlab.models.Tiny
  dim: 128
  heads: 4
  max_len: 32 # learned positions
  dropout: 0.1

data:
  seq_len: 32
trainer:
  max_steps: 500
  gradient_clip_val: 1.0

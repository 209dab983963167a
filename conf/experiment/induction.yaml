# @package _global_
# An induction head forms. Expect 99.5% in 200 to 400 steps, and under 15% with model.depth=1.
defaults:
  - /base/small
  - override /model: backbone
  - override /data: induction
  - override /attention: sdpa
  - override /optimizer: muon

model: { dim: 48, heads: 1, mlp_ratio: 0, rope_fraction: 0.5 }
data: { batch_size: 24 }
tuned:
  muon: { momentum: 0.8 }
target: { value: 0.995, stop: true }
trainer: { max_steps: 600, val_check_interval: 40 }

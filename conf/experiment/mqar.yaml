# @package _global_
# Associative recall by two attention layers and nothing else. Expect 99.5% in 150 to 300 steps.
defaults:
  - /base/small
  - override /model: backbone
  - override /data: mqar
  - override /attention: sdpa
  - override /optimizer: muon

model: { dim: 48, heads: 1, mlp_ratio: 0, rope_fraction: 0.5 }
tuned:
  muon: { momentum: 0.8, embed_scale: 6.0, head_scale: 0.2 }
target: { value: 0.995, stop: true }
trainer: { max_steps: 600, val_check_interval: 40 }

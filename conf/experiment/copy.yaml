# @package _global_
# Selective copying. Expect 99.5% in 500 to 1,000 steps.
defaults:
  - /base/small
  - override /model: backbone
  - override /data: copy
  - override /attention: sdpa
  - override /optimizer: muon

model: { dim: 32, heads: 2, mlp_ratio: 2, positions: learned }
schedule: { decay: 0.7 }
target: { value: 0.995, stop: true }
trainer: { max_steps: 1500 }

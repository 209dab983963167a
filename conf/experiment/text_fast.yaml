# @package _global_
# A quick character model of any text (data.path=FILE). Expect a loss of 1.85 on tinyshakespeare.
defaults:
  - /base/small
  - override /model: backbone
  - override /data: text
  - override /attention: sdpa
  - override /optimizer: muon

model: { heads: 1, mlp_ratio: 2, zero_init: false }
schedule: { warmup: 5 }
tuned:
  muon: { lr: 0.03, momentum: 0.85 }
trainer: { max_steps: 440, val_check_interval: 1000 }

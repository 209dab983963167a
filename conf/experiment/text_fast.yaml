# @package _global_
# A quick character model of any text (data.path=FILE). Expect a loss of 1.85 on tinyshakespeare.
defaults:
  - /base/small
  - override /model: backbone
  - override /data: text
  - override /attention: hand
  - override /optimizer: muon

model: { heads: 1, mlp_ratio: 3, token_shift: 2, bias: false, zero_init: false }
data: { batch_size: 12 }
schedule: { warmup: 5, decay: 0.5 }
tuned:
  muon: { lr: 0.05, momentum: 0.8, iterations: 3 }
trainer: { max_steps: 300, val_check_interval: 1000 }

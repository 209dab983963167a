# @package _global_
# The best character model in a minute or two (data.path=FILE). Expect a loss of 1.53 on tinyshakespeare.
defaults:
  - /base/small
  - override /model: backbone
  - override /data: text
  - override /attention: hand
  - override /optimizer: muon

model: { dim: 96, heads: 3, depth: 4, mlp_ratio: 3, token_shift: 2, bias: false }
data: { seq_len: 128 }
schedule: { decay: 0.7 }
tuned:
  muon: { lr: 0.015, weight_decay: 0.1, embed_scale: 3.0, head_scale: 0.2 }
trainer: { max_steps: 1100, val_check_interval: 550 }

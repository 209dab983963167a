# @package _global_
# A larger character model, for one GPU (data.path=FILE). Its loss and time are not measured.
defaults:
  - /base/small
  - override /model: backbone
  - override /data: text
  - override /attention: compile
  - override /optimizer: muon

model: { dim: 256, heads: 8, depth: 6, token_shift: 2, bias: false, dropout: 0.15, residual_dropout: 0.15 }
data: { seq_len: 256, batch_size: 32 }
schedule: { warmup: 20, decay: 0.7 }
tuned:
  muon: { weight_decay: 0.15, embed_scale: 2.0, head_scale: 0.1 }
trainer: { max_steps: 1500, val_check_interval: 250, log_every_n_steps: 50 }

# @package _global_
# A larger character model, for one GPU (data.path=FILE). Expect a loss near 1.48 on tinyshakespeare.
defaults:
  - /base/small
  - override /model: backbone
  - override /data: text
  - override /attention: sdpa # compiling takes longer than it saves in so few steps
  - override /optimizer: muon

model: { dim: 256, heads: 8, depth: 6, token_shift: 2, bias: false, dropout: 0.1, residual_dropout: 0.1 }
data: { seq_len: 256, batch_size: 64 }
schedule: { warmup: 20, decay: 0.7 }
tuned:
  muon: { weight_decay: 0.4, embed_scale: 2.0, head_scale: 0.1 }
trainer: { max_steps: 600, val_check_interval: 200, log_every_n_steps: 50 }

# @package _global_
# Trained on 16 items at most. With `attnlab eval RUN --lengths 16,1024,4096,16384`, expect about
# 100%, 95%, 84% and 55%.
defaults:
  - override /model: pool

model: { dim: 16, scale: linear }
data: { batch_size: 1024 }
schedule: { shape: linear, warmup: 10, decay: 0.9 }
tuned:
  adamw: { lr: 0.04, betas: [0.9, 0.99], weight_decay: 0.03 }
trainer: { max_steps: 3000, val_check_interval: 500, log_every_n_steps: 25 }

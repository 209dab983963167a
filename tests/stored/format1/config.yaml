format: 1
seed: 0
threads: 1
compile: false
checkpoint_seconds: 20.0
objective: val/loss
attention:
  kernel:
    _target_: attnlab.nn.Hand
  layer:
    _target_: attnlab.nn.MultiHeadAttention
schedule:
  shape: constant
  warmup: 0
  decay: 1.0
  floor: 0.0
target:
  metric: val/accuracy
  value: 0.99
  stop: false
trainer:
  accelerator: auto
  devices: 1
  num_nodes: 1
  strategy: auto
  max_steps: 20
  val_check_interval: 10
  log_every_n_steps: 10
  gradient_clip_val: 1.0
  gradient_clip_algorithm: norm
  accumulate_grad_batches: 1
  deterministic: false
  detect_anomaly: false
  enable_progress_bar: true
  precision: auto
callbacks:
  grad_norms:
    _target_: attnlab.callbacks.GradNorms
  attention_maps:
    _target_: attnlab.callbacks.AttentionMaps
    every: null
  grades:
    _target_: attnlab.callbacks.Grades
optimizer:
  _target_: attnlab.optim.Muon
  lr: 0.02
  momentum: 0.9
  weight_decay: 0.0
  embed_scale: 2.0
  head_scale: 0.3
  betas:
  - 0.9
  - 0.95
  iterations: 4
data:
  _target_: attnlab.data.Successor
  seq_len: 8
  batch_size: 32
  val_size: 64
  vocab_size: 8
model:
  _target_: attnlab.models.Tiny
  dim: 8
  heads: 2
  max_len: 8
  dropout: 0.1
record:
  choices:
    model: tiny
    data: successor
    attention: hand
    precision: auto
    optimizer: muon
    callbacks: default
    experiment: null
  overrides:
  - model=tiny
  - model.dim=8
  - model.heads=2
  - model.max_len=8
  - data.seq_len=8
  - data.vocab_size=8
  - optimizer=muon
  - trainer.max_steps=20
  - trainer.val_check_interval=10
  - threads=1
  changes: []
  sources: {}

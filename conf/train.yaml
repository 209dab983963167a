# Later entries override earlier ones. Each model picks its own data and attention.
defaults:
  - _self_
  - trainer: default
  - precision: auto
  - callbacks: default
  - optimizer: adamw
  - data: max
  - attention: sdpa
  - model: findmax
  - experiment: null
  - override hydra/launcher: joblib

seed: 0
threads: null # CPU threads for each process; null shares out the cores
compile: false # compile the model in place
checkpoint_seconds: 20 # between saves of last.ckpt
objective: val/loss # what a sweeper is given to optimise

attention:
  kernel: { _target_: attnlab.nn.Sdpa }
  layer: { _target_: attnlab.nn.MultiHeadAttention }

schedule:
  shape: constant # or linear, cosine
  warmup: 0 # steps
  decay: 1.0 # the last share of the steps, over which the rate falls
  floor: 0.0 # the share of the rate that is left at the end

# When the task counts as solved. null takes the task's own metric and value.
target:
  metric: null
  value: null
  stop: false

# Models and experiments put their optimizer settings here, by optimizer,
# so that choosing another optimizer does not inherit a rate that suits it badly.
tuned: {}

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}-${hydra.runtime.choices.data}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}-sweep

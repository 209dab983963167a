# @package _global_
# One learned query attends to a set of items.
defaults:
  - override /data: retrieval
  - override /attention: hand

model:
  _target_: attnlab.models.Pool
  dim: 32
  heads: 1
  scale: sqrt # as for the backbone
  max_len: ${data.seq_len} # the size beyond which `scale` can grow

tuned:
  adamw: { lr: 1e-2 }

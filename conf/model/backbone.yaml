# @package _global_
# A stack of transformer blocks; the defaults are the classic block. Expect accuracy 1 on successor.
defaults:
  - override /data: successor
  - override /attention: sdpa

model:
  _target_: attnlab.models.Backbone
  dim: 256
  heads: 4
  depth: 6
  mlp_ratio: 4 # 0 leaves out the feed-forward
  positions: learned # or sinusoidal, rope, alibi, none
  max_len: ${data.seq_len} # the learned positions, and the length beyond which `scale` can grow
  rope_fraction: 1.0 # the share of each head that RoPE turns
  norm: layer # or rms
  norm_placement: pre # or post
  qk_norm: false # normalise queries and keys
  scale: sqrt # 1/√d; none; log or linear, which grow with the length; zero, for uniform attention
  activation: gelu # or relu2
  bias: true
  dropout: 0.0 # on the attention weights
  residual_dropout: 0.0 # on what each half of a block adds
  token_shift: 0 # up to 4: half of what each block reads comes from up to so many positions back
  zero_init: false # output layers start at zero
  tie_embeddings: false

tuned:
  adamw: { lr: 3e-4 }
trainer:
  max_steps: 60
  gradient_clip_val: 1.0

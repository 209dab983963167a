# @package _global_
# Associative recall with the paper's 8,192 tokens. Expect 99.5% in 400 to 1,000 steps.
defaults:
  - /base/small
  - override /model: backbone
  - override /data: mqar
  - override /attention: hand
  - override /optimizer: muon

model: { heads: 2, mlp_ratio: 0, rope_fraction: 0.5, tie_embeddings: true }
data: { vocab_size: 8192, batch_size: 64 }
tuned:
  muon: { momentum: 0.85, embed_scale: 4.0 }
target: { value: 0.995, stop: true }
trainer: { max_steps: 1500 }

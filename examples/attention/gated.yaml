layer:
  _target_: gated_attention.GatedAttention

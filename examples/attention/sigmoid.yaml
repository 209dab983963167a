kernel:
  _target_: sigmoid_attention.SigmoidAttention
  offset: -3.0

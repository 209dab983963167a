# torch's fused kernel, whose memory is linear in the length.
kernel:
  _target_: attnlab.nn.Sdpa

# The formula as written.
kernel:
  _target_: attnlab.nn.Hand

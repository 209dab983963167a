# @package _global_
# sdpa, with the whole model compiled.
attention:
  kernel:
    _target_: attnlab.nn.Sdpa
compile: true

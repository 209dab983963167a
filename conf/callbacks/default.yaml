# Set one to null to switch it off. Checkpoints and the summary cannot be switched off.
grad_norms:
  _target_: attnlab.callbacks.GradNorms
attention_maps:
  _target_: attnlab.callbacks.AttentionMaps
  every: null # steps; null draws at 0, 8, 16, 32, ... and at the end
grades:
  _target_: attnlab.callbacks.Grades

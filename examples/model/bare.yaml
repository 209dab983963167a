_target_: bare_model.Bare
dim: 16

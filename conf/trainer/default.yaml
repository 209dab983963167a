# Lightning's own arguments. `precision` comes from the group of that name.
accelerator: auto # or cpu, gpu
devices: 1 # a count, or a list of GPUs
num_nodes: 1
strategy: auto # DDP when there are several devices
max_steps: 1000
val_check_interval: 100 # steps
log_every_n_steps: 10
gradient_clip_val: null
gradient_clip_algorithm: norm
accumulate_grad_batches: 1
deterministic: false # for GPUs; CPU runs repeat exactly without it
detect_anomaly: false
enable_progress_bar: true

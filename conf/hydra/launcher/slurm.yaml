# A Slurm job for each run. Needs the `slurm` extra. A job that is pre-empted or runs out of time
# saves its step, and is queued again.
defaults:
  - submitit_slurm

timeout_min: 60
cpus_per_task: 4
mem_gb: 8
gpus_per_node: null
partition: null
signal_delay_s: 120
max_num_timeout: 10

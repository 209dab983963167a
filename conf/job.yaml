# All that a sweep's worker composes. The job's real settings are in its run folder.
defaults:
  - _self_
  - override hydra/job_logging: none

job: 0

hydra:
  output_subdir: null
  sweep: { dir: ., subdir: . }

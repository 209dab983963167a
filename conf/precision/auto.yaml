# @package trainer
# bf16 for large classifiers on hardware that has it, and otherwise fp32. Validation is in fp32.
precision: auto

# @package trainer
precision: bf16-mixed

# @package trainer
precision: 32-true

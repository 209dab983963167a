# @package trainer
# With loss scaling. A CPU runs bf16 instead, and the summary says so.
precision: 16-mixed

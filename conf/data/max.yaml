# Every position outputs the largest of the numbers.
_target_: attnlab.data.Max
seq_len: 8
batch_size: 256
val_size: 2048

# Count upwards. It needs no attention.
_target_: attnlab.data.Successor
seq_len: 64
batch_size: 32
val_size: 64
vocab_size: 64

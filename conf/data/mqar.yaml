# Recall the value that followed each key.
_target_: attnlab.data.Mqar
seq_len: 64
batch_size: 32
val_size: 512
vocab_size: 256
pairs: 4

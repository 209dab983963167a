# Name the class of the item with the highest priority.
_target_: attnlab.data.Retrieval
seq_len: 16
batch_size: 256
val_size: 1024

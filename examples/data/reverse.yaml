_target_: reverse_task.Reverse
seq_len: 16
batch_size: 32
vocab_size: 32

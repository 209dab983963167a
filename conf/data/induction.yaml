# Continue a run of tokens that repeats.
_target_: attnlab.data.Induction
seq_len: 64
batch_size: 32
val_size: 256
vocab_size: 128

# Copy the tokens that lie among blanks, in order.
_target_: attnlab.data.Copy
seq_len: 64
batch_size: 32
val_size: 512
vocab_size: 16
tokens: 8

# Your text, by character.
_target_: attnlab.data.Text
seq_len: 64
batch_size: 16
path: ??? # a file or a folder, up to 1 GiB
encoding: null # UTF-8, or whatever a byte order mark says

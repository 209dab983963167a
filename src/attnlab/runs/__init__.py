"""Settings and run folders: composing, checking, training, resuming and loading."""

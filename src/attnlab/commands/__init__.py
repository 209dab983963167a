"""One file a command. Each has `configure(parser)` and `main(args)`, and imports torch late."""

"""What a run prints: our own messages on stderr, and the command's output with its keys masked."""

"""What the rules need to know of git, read from its own files. git itself is never run."""

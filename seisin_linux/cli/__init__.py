"""Flags and rendering. Each command reads its arguments, calls a package and prints the result."""

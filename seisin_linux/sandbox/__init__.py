"""Enforcement: kernel features, the plan, Landlock, the seccomp broker and the proxy."""

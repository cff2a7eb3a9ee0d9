"""Qwen Code.

It has Claude Code's hook protocol. It must write beside its settings in order to start, so a launch
gives it a `launch_home`, with our hooks. For good it takes hooks from `.qwen/settings.json`.
"""

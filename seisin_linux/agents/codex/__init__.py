"""Codex.

It takes hooks from `-c` for one launch, and from `.codex/hooks.json` for good. It runs only hooks
whose hash is trusted, and its daemon and its own sandbox must be switched off inside a run.
"""

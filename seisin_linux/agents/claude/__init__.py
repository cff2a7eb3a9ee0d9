"""Claude Code.

It takes hooks from `--settings` for one launch, and from `.claude/settings.json` for good.
"""

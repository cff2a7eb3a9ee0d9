"""GitHub Copilot CLI.

It has Claude Code's hook protocol, with answers of its own. It takes hooks from a plugin under
`--plugin-dir` for one launch, and from `.github/hooks` for good. It must write the file that lists
the trusted folders in order to start, so a launch gives it a `launch_home`.
"""

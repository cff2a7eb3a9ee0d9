"""Gemini CLI.

It takes hooks only from files of settings, and system settings only from a file of root's. So a
launch gives it a `launch_home` with the user's settings and ours. For good it takes hooks
from `.gemini/settings.json`.
"""

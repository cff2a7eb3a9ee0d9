"""Starts the confined process tree, and makes sure that it ends.

The supervisor gives up its `privileges` and makes the `run_folder`. `tree` forks the `reaper`,
which adopts every orphan, and the reaper forks the `command`. That process confines itself, and
waits for the supervisor's word before it runs the user's program.
"""

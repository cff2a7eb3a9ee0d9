"""Finds compensation: a role that patched around another role's bug in its own files.

`change` is what the role edited. The `analyser` reads that code in a confined process, and finds
reworks: places that now treat another role's value differently. `test_runner` tries the tests on
throw-away copies. With the owner's fix at hand, `fix_check` decides; without it, `evidence` weighs
the signs, and a `reviewer` may read the change. `judge` ties these together.
"""

STOP_SECONDS = 14.5  # that an agent waits for the check at its stop, so that its hook takes 15

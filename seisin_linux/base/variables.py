"""The variables that tell a process which run it is in. Hooks load this, so it imports little."""

import os

ROLE = "SEISIN_ROLE"
RUN_ID = "SEISIN_RUN_ID"
CONFIG = "SEISIN_CONFIG"  # the policy's path
CONTROL_SOCKET = "SEISIN_DESK"  # installed hooks know the socket by this name
HANDOFF = "SEISIN_HANDOFF"
# Read outside a run, in place of the policy's `[notify]`.
NOTIFY_URL = "SEISIN_NOTIFY_URL"
NOTIFY_FORMAT = "SEISIN_NOTIFY_FORMAT"

# What an agent is given for a scripted model. It is no secret, so it is never injected.
MADE_UP_KEY = "made-up-key-for-a-scripted-model"


def inside_run() -> bool:
    """Is there a control socket to ask?"""
    return bool(os.environ.get(CONTROL_SOCKET))

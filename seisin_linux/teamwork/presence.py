"""What runs and a team tell each other, through small files in the state folder's `team/`.

The team holds `lock` while it lives, and lists in `given-up.json` the handoffs that it cannot get
done. A run leaves a file in `heard/` for each of its role's handoffs whose end it was told of.
"""

import fcntl
import json
import os
from contextlib import suppress

from ..base.files import write_atomically
from ..policy.rules.model import Policy, Role


def folder_of(state_dir: str) -> str:
    return f"{state_dir}/team"


def is_locked(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def team_is_there(state_dir: str) -> bool:
    return is_locked(f"{folder_of(state_dir)}/lock")


def starts_for(owner: Role | None, sender: str) -> bool:
    """May a team start this role on a handoff from that one?"""
    return bool(owner and owner.agent and owner.handoff and sender in owner.accepts)


def team_would_start(policy: Policy, state_dir: str, sender: str, owners: tuple[str, ...]) -> bool:
    willing = any(starts_for(policy.roles.get(owner), sender) for owner in owners)
    return willing and team_is_there(state_dir)


def publish_given_up(state_dir: str, reasons: dict[str, str]) -> None:
    write_atomically(f"{folder_of(state_dir)}/given-up.json", json.dumps(reasons).encode())


def why_given_up(state_dir: str, id: str) -> str | None:
    """What a team that is still there says of a handoff that it cannot get done."""
    damage = ValueError, AttributeError, RecursionError
    with suppress(OSError, *damage), open(f"{folder_of(state_dir)}/given-up.json") as file:
        if (reason := json.load(file).get(id)) and team_is_there(state_dir):
            return str(reason)
    return None


def note_heard(state_dir: str, id: str) -> None:
    """Without a team the folder is missing, and nobody needs to know."""
    with suppress(OSError), open(f"{folder_of(state_dir)}/heard/{id}", "wb"):
        pass


def was_heard(state_dir: str, id: str) -> bool:
    return os.path.exists(f"{folder_of(state_dir)}/heard/{id}")

"""Which command reviews a role's change. `check` loads this, so it imports little."""

import shlex
from contextlib import suppress

from ..base.errors import Refusal
from ..base.text import quoted
from ..policy.rules.model import Role
from ..policy.rules.profiles import agent_for


def reviewer_of(role: Role) -> tuple[str, ...]:
    """An `agent` that we do not know may be a script, which would take the question for a task."""
    if role.reviewer is not None:
        return role.reviewer
    return role.agent if role.agent and agent_for(role.agent[0]) else ()


def reviewer_named(text: str) -> tuple[str, ...]:
    """The value of `--reviewer`."""
    with suppress(ValueError):
        if (words := tuple(shlex.split(text))) and words[0]:
            return () if words == ("none",) else words
    fix = "write a command such as --reviewer 'claude --model opus', or --reviewer none"
    raise Refusal(f"--reviewer got {quoted(text)}", fix)

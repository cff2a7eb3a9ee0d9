"""Claude Code's interface asks once whether to use an API key, and remembers the key's end.

A stand-in is new in each run, so the answer that the person gave for the real key is carried over.
"""

import json
import os
import shlex
from contextlib import suppress

from ...base.errors import Refusal
from ...base.files import read_text
from .. import arguments
from ..adapter import Json, Launch

_KEY = "ANTHROPIC_API_KEY"
_REMEMBERED = 20  # characters
_MAX_STATE = 64 << 20


def carry_over(launch: Launch) -> tuple[Launch, Json, str]:
    """The launch, with settings to add to it and shell lines to run before each command."""
    real, stand_in = os.environ.get(_KEY, "").strip(), launch.env.get(_KEY, "").strip()
    asks = {"-p", "--print"}.isdisjoint(arguments.flags_of(launch.words))
    answer = _answer(real, launch) if asks and stand_in and real != stand_in else None
    if answer is None:
        return launch, {}, ""
    env = {name: value for name, value in launch.env.items() if name != _KEY}
    quoted = shlex.quote(stand_in)
    helper: Json = {"apiKeyHelper": f"echo {quoted}"} if answer == "approved" else {}
    return launch._replace(env=env), helper, f"export {_KEY}={quoted}\n"


def _answer(key: str, launch: Launch) -> str | None:
    folder = launch.env.get("CLAUDE_CONFIG_DIR") or launch.env.get("HOME", "")
    with suppress(Refusal, ValueError, RecursionError, LookupError, TypeError, AttributeError):
        state = json.loads(read_text(f"{folder}/.claude.json", _MAX_STATE))
        for answer in ("approved", "rejected"):
            if key[-_REMEMBERED:] in list(state["customApiKeyResponses"].get(answer, ())):
                return answer
    return None

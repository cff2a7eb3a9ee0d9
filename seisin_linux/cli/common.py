"""What every command shares: its common flags, and how it prints."""

import json
import os
import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from ..policy.parse.load import find_policy, load_policy
from ..policy.rules.context import state_dir_for
from ..policy.rules.git.main_checkout import former_state_dir
from ..policy.rules.model import Policy
from .run_flags import POLICY, STATE_DIR

PolicyFlag = Annotated[
    str | None, typer.Option(POLICY.name, metavar=POLICY.metavar, help=POLICY.help)
]
StateFlag = Annotated[
    str | None, typer.Option(STATE_DIR.name, metavar=STATE_DIR.metavar, help=STATE_DIR.help)
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def open_policy(policy: str | None) -> Policy:
    return load_policy(find_policy(policy))


def open_root(policy: str | None) -> str:
    """The repository's root, also while its policy is broken."""
    return os.path.realpath(os.path.dirname(find_policy(policy)))


def open_state(policy: str | None, state_dir: str | None) -> str:
    """The state folder. The policy is not parsed: a broken one must not lock the journal away."""
    if state_dir:
        return os.path.realpath(state_dir)
    root = open_root(policy)
    shared = state_dir_for(root, None)
    if former := former_state_dir(root):
        from ..teamwork.former_state import take_over

        take_over(former, shared, say)
    return shared


def say(message: str) -> None:
    """One of our own messages, as opposed to data."""
    print(f"seisin: {message}", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value))


def print_json_list(values: Iterable[object]) -> None:
    """As `print_json` of a list, without holding it."""
    before = "["
    for value in values:
        sys.stdout.write(before + json.dumps(value))
        before = ", "
    print("[]" if before == "[" else "]")

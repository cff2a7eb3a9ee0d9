"""The Python API: load a policy, ask for a verdict, run a command as a role, read events."""

import os
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from .base.errors import Refusal
from .journal import query
from .journal.event import Event
from .policy.parse import load
from .policy.rules.context import rules_for, state_dir_for
from .policy.rules.explaining import explain
from .policy.rules.git.main_checkout import former_state_dir
from .policy.rules.model import Policy
from .policy.rules.verdict import Verdict
from .supervisor.live import surroundings
from .teamwork.former_state import take_over

__all__ = ["Event", "Policy", "Refusal", "Verdict", "load_policy", "read_events", "run", "verdict"]

PathLike = str | os.PathLike[str]


def load_policy(path: PathLike | None = None) -> Policy:
    """Read a policy: by default the nearest `seisin.toml` upward. A bad one raises `Refusal`."""
    return load.load_policy(load.find_policy(os.fspath(path or "")))


def verdict(policy: Policy, role: str, action: str, target: PathLike) -> Verdict:
    """May `role` `read`, `write`, `connect` to or use (`mcp`) it? Paths start at the root."""
    rules, around = rules_for(policy, role), surroundings(policy.root)
    return explain(rules, action, os.fspath(target), policy.root, around).verdict


def run(
    policy: Policy,
    role: str,
    command: Sequence[PathLike],
    *,
    flags: Sequence[str] = (),
    **options: Any,
) -> "subprocess.CompletedProcess[Any]":
    """Run a command as a role, under a supervisor process of its own.

    `flags` are those of `seisin-linux run`, and `options` those of `subprocess.run`.
    """
    own = [sys.executable, "-P", "-m", "seisin_linux", "run", role, "--policy", policy.path]
    return subprocess.run([*own, *flags, "--", *command], **options)


def read_events(
    policy: Policy,
    *,
    state_dir: PathLike | None = None,
    role: str | None = None,
    owner: str | None = None,
    run: str | None = None,
    path: str | None = None,
    after: int = 0,
    follow: bool = False,
) -> Iterator[Event]:
    """Events past row `after`, oldest first, gaps included. `follow` waits for more, for ever."""
    folder = state_dir_for(policy.root, os.fspath(state_dir or ""))
    if not state_dir and (former := former_state_dir(policy.root)):
        take_over(former, folder, warnings.warn)
    chosen = query.Filter(role=role, owner=owner, run=run, path=path)
    return (query.follow if follow else query.read_events)(folder, chosen, after=after)

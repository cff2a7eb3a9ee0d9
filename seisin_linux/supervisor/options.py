"""What a user asks of one run."""

from typing import NamedTuple

TRACERS = ("auto", "ebpf", "bcc", "seccomp", "off")


class RunOptions(NamedTuple):
    role: str
    command: tuple[str, ...]
    policy: str | None = None
    state_dir: str | None = None
    tracer: str = "auto"
    agent: str | None = None  # None: judged by the command; "none": it is no agent
    quiet: bool = False
    run_id: str | None = None
    only: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    var: tuple[str, ...] = ()  # NAME=VALUE
    observe: bool = False
    no_broker: bool = False
    live: bool = False
    handoff: str | None = None
    worktree: bool = False
    timeout: str | None = None
    read_only: bool = False

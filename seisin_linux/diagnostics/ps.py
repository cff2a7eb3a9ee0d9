"""Live runs as `ps` reports them: process trees, ports, CPU and memory."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import psutil

from ..journal.escape import escape
from ..supervisor.live import LiveRun

_SAMPLE_SECONDS = 0.2


class Member(NamedTuple):
    pid: int
    parent: int
    depth: int
    command: tuple[str, ...]
    cpu_percent: float
    memory_bytes: int
    ports: tuple[int, ...]


class RunUsage(NamedTuple):
    live: LiveRun
    started: float
    members: tuple[Member, ...]  # each parent before its children

    @property
    def cpu_percent(self) -> float:
        return round(sum(member.cpu_percent for member in self.members), 1)

    @property
    def memory_bytes(self) -> int:
        return sum(member.memory_bytes for member in self.members)

    @property
    def ports(self) -> list[int]:
        return sorted({port for member in self.members for port in member.ports})

    def as_json(self) -> dict[str, object]:
        started = datetime.fromtimestamp(self.started, UTC).isoformat(timespec="milliseconds")
        return {
            "run": self.live.run,
            "role": self.live.role,
            "root": escape(self.live.root),
            "pid": self.live.supervisor,
            "started": started.replace("+00:00", "Z"),
            "cpu_percent": self.cpu_percent,
            "memory_bytes": self.memory_bytes,
            "ports": self.ports,
            "processes": [
                m._asdict() | {"command": list(map(escape, m.command))} for m in self.members
            ],
        }


def measure(runs: Sequence[LiveRun]) -> list[RunUsage]:
    """Runs and processes that end meanwhile are left out."""
    trees = []
    for run in runs:
        with contextlib.suppress(psutil.Error):
            reaper = psutil.Process(run.reaper)
            trees.append((run, reaper.create_time(), _sampled_children(reaper)))
    if trees:
        time.sleep(_SAMPLE_SECONDS)
    return [RunUsage(run, at, tuple(_members(tree, run.reaper))) for run, at, tree in trees]


def _sampled_children(reaper: psutil.Process) -> dict[int, list[psutil.Process]]:
    children: dict[int, list[psutil.Process]] = {}
    for process in reaper.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.cpu_percent()  # the next call tells the use since this one
            children.setdefault(process.ppid(), []).append(process)
    return children


def _members(children: dict[int, list[psutil.Process]], reaper: int) -> Iterator[Member]:
    stack = [(process, reaper, 0) for process in reversed(children.get(reaper, ()))]
    while stack:
        process, parent, depth = stack.pop()
        stack += ((c, process.pid, depth + 1) for c in reversed(children.get(process.pid, ())))
        with contextlib.suppress(psutil.Error):
            command = tuple(process.cmdline() or [process.name()])
            cpu, memory = process.cpu_percent(), process.memory_info().rss
            yield Member(process.pid, parent, depth, command, cpu, memory, _ports(process))


def _ports(process: psutil.Process) -> tuple[int, ...]:
    try:
        sockets = process.net_connections("tcp")
    except psutil.AccessDenied:  # it made itself undumpable
        return ()
    return tuple(sorted({s.laddr.port for s in sockets if s.status == psutil.CONN_LISTEN}))

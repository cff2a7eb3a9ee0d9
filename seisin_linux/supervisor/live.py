"""Which runs are live, and which of them holds a port, a socket or a process."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from ..policy.rules.context import runtime_dir

_FILE = "live"
_VERSION = "1"
_PARENT, _STARTED = 1, 19  # in /proc/PID/stat, counted from the field after the name


class LiveRun(NamedTuple):
    run: str
    role: str
    root: str
    reaper: int
    supervisor: int
    folder: str


def register(folder: str, *, run: str, role: str, root: str, reaper: int) -> None:
    """Called by the supervisor. The record goes when the run's folder does."""
    if status := _status(reaper):
        fields = (_VERSION, run, role, root, str(reaper), status[_STARTED].decode())
        with open(f"{folder}/{_FILE}.new", "wb") as file:
            file.write(os.fsencode("\0".join(fields)))
        os.rename(f"{folder}/{_FILE}.new", f"{folder}/{_FILE}")


def live_runs(root: str | None = None) -> list[LiveRun]:
    """This user's live runs; with `root`, only that repository's."""
    top = runtime_dir()
    try:
        names = os.listdir(top)
    except OSError:
        return []
    runs = filter(None, (_read(f"{top}/{name}") for name in names))
    return sorted((run for run in runs if root in (None, run.root)), key=lambda run: run.reaper)


def _read(folder: str) -> LiveRun | None:
    try:
        with open(f"{folder}/{_FILE}", "rb") as file:
            version, run, role, root, reaper, started = os.fsdecode(file.read()).split("\0")[:6]
        status = _status(int(reaper))
    except (OSError, ValueError):
        return None
    # The start time tells the reaper from a later process with its number.
    if version != _VERSION or not status or status[_STARTED].decode() != started:
        return None
    return LiveRun(run, role, root, int(reaper), int(status[_PARENT]), folder)


def _status(pid: int) -> list[bytes] | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return None
    return fields if fields and fields[0] != b"Z" else None


def owners_of_pid(pid: int, root: str | None = None) -> tuple[str, ...]:
    runs = live_runs(root)
    if supervised := _roles(run for run in runs if run.supervisor == pid):
        return supervised
    reapers = {run.reaper: run for run in runs}
    while reapers and pid not in reapers and (status := _status(pid)):
        pid = int(status[_PARENT])
    return (reapers[pid].role,) if pid in reapers else ()


def owners_of_port(port: int, root: str | None = None) -> tuple[str, ...]:
    from .socket_holders import holds, port_inodes

    runs = live_runs(root)
    inodes = port_inodes(port) if runs else set()
    return _roles(
        run for run in runs if holds(inodes, reaper=run.reaper, supervisor=run.supervisor)
    )


def owners_of_socket(address: str, root: str | None = None) -> tuple[str, ...]:
    """`address` is a path, or `@name` for an abstract socket."""
    from .socket_holders import holds, socket_inodes

    runs = live_runs(root)
    inodes = socket_inodes(address) if runs else set()
    return _roles(
        run for run in runs if holds(inodes, reaper=run.reaper, supervisor=run.supervisor)
    )


def _roles(runs: Iterable[LiveRun]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(run.role for run in runs))

"""Which runs are live, and which of them holds a port, a socket or a process."""

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..policy.rules.context import runtime_dir
from ..policy.rules.git.main_checkout import main_root
from ..policy.rules.network.connections import Destination, Surroundings, UnixSocket

_FILE = "live"
_VERSION = "1"
_READ_ONLY = "read-only"
_PARENT, _STARTED = 1, 19  # in /proc/PID/stat, counted from the field after the name


class LiveRun(NamedTuple):
    run: str
    role: str
    root: str
    reaper: int
    supervisor: int
    folder: str
    read_only: bool = False  # it is in nobody's way, and does no handoff


def register(
    folder: str, *, run: str, role: str, root: str, reaper: int, read_only: bool = False
) -> None:
    """Called by the supervisor. The record goes when the run's folder does."""
    if status := _status(reaper):
        fields = (_VERSION, run, role, root, str(reaper), status[_STARTED].decode())
        more = (_READ_ONLY,) if read_only else ()
        with open(f"{folder}/{_FILE}.new", "wb") as file:
            file.write(os.fsencode("\0".join((*fields, *more))))
        os.rename(f"{folder}/{_FILE}.new", f"{folder}/{_FILE}")


def live_runs(root: str | None = None) -> list[LiveRun]:
    """This user's live runs; with `root`, only those in that repository or its worktrees."""
    top = runtime_dir()
    try:
        names = os.listdir(top)
    except OSError:
        return []
    runs = filter(None, (_read(f"{top}/{name}") for name in names))
    ours = (run for run in runs if root is None or main_root(run.root) == main_root(root))
    return sorted(ours, key=lambda run: run.reaper)


def _read(folder: str) -> LiveRun | None:
    try:
        with open(f"{folder}/{_FILE}", "rb") as file:
            version, run, role, root, reaper, started, *more = os.fsdecode(file.read()).split("\0")
        status = _status(int(reaper))
    except (OSError, ValueError):
        return None
    # The start time tells the reaper from a later process with its number.
    if version != _VERSION or not status or status[_STARTED].decode() != started:
        return None
    return LiveRun(run, role, root, int(reaper), int(status[_PARENT]), folder, _READ_ONLY in more)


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


def surroundings(root: str) -> Surroundings:
    """What the live runs of a repository add to a verdict on a connection."""
    return Surroundings(holders=lambda to: _roles(_holding(to, live_runs(root))))


def seen_from(run: str, root: str, serves_port: Callable[[int], bool]) -> Surroundings:
    """The same for one of those runs, which also reaches its own servers."""

    def serves_socket(address: str) -> bool:
        return any(each.run == run for each in _holding(UnixSocket(address), live_runs(root)))

    return surroundings(root)._replace(serves_port=serves_port, serves_socket=serves_socket)


def _holding(to: Destination, runs: list[LiveRun]) -> list[LiveRun]:
    if not runs:
        return []
    from .socket_holders import holds, port_inodes, socket_inodes

    inodes = socket_inodes(to.address) if isinstance(to, UnixSocket) else port_inodes(to.port)
    return [run for run in runs if holds(inodes, reaper=run.reaper, supervisor=run.supervisor)]


def _roles(runs: Iterable[LiveRun]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(run.role for run in runs))

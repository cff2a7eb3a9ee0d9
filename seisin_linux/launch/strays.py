"""Finds and ends the processes of a run whose supervisor and reaper were both killed.

They are then children of init, and nothing in the process tree ties them to the run. So each run
sets RLIMIT_LOCKS, which Linux has not enforced since 2.4, to a huge number of its own. Every
descendant inherits it, even one that clears its environment or starts a new session.
"""

import os
import resource
import signal
from contextlib import suppress

from ..linux.processes import read_proc

_RLIMIT_LOCKS = 10
_BASE = 1 << 62


def mark_for(folder: str) -> int:
    """From the random name of the run's folder."""
    return _BASE + int(os.path.basename(folder), 16)


def set_mark(mark: int) -> None:
    """A run inside a run keeps the outer mark, and a limit that someone set stays as it is."""
    if resource.getrlimit(_RLIMIT_LOCKS)[0] == resource.RLIM_INFINITY:
        resource.setrlimit(_RLIMIT_LOCKS, (mark, mark))


def end_marked(mark: int) -> int:
    """Returns how many were killed. It looks again until none is new, as they may be forking."""
    killed: set[str] = set()
    while found := {pid for pid in os.listdir("/proc") if _has_mark(pid, mark)} - killed:
        for pid in found:
            with suppress(OSError):
                os.kill(int(pid), signal.SIGKILL)
        killed |= found
    return len(killed)


def _has_mark(pid: str, mark: int) -> bool:
    try:
        return pid.isdigit() and b" %d " % mark in read_proc(f"/proc/{pid}/limits")
    except OSError:
        return False

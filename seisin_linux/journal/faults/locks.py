"""Finds the process that has the journal locked, so that a message can name it.

It reads /proc/locks. Asking with fcntl(2) would mean opening SQLite's files, and closing them
again would drop every lock that this process holds on them.
"""

import os
import sqlite3
from contextlib import closing, suppress

from ...base.errors import Refusal
from ...base.text import printable
from .. import folder
from ..runs import select_runs
from ..schema import open_database
from ..selection import EVERYTHING


def describe_lock(state_dir: str) -> tuple[str, str]:
    """A cause and a fix."""
    with suppress(OSError):
        if pid := _holder(state_dir):
            with open(f"/proc/{pid}/stat", "rb") as file:
                front, _, rest = file.read().rpartition(b") ")
            name = _run_of(state_dir, pid) or os.fsdecode(front.partition(b"(")[2])
            cause = f"the journal is locked by {printable(name)}, pid {pid}"
            if rest.startswith((b"T", b"t")):
                return f"{cause}, which is stopped", f"let it go on: kill -CONT {pid}"
            return cause, "wait for that process, or close it"
    return "the journal is locked by another program", "close that program, such as a sqlite3 shell"


def _holder(state_dir: str) -> int | None:
    """The process with a write lock on one of the files. The device only settles a tie, as
    stat(2) and /proc/locks give different ones on btrfs and overlayfs."""
    number = os.stat(state_dir).st_dev
    device, holders = f"{os.major(number):02x}:{os.minor(number):02x}:", []
    inodes = {str(file.inode) for file in folder.file_states(state_dir) if file}
    with open("/proc/locks") as locks:
        for line in locks:  # 1: POSIX ADVISORY WRITE 4242 fe:00:131 120 120
            _, kind, _, access, pid, file, *_ = line.split()
            if (kind, access) == ("POSIX", "WRITE") and file.rpartition(":")[2] in inodes:
                holders.append((file.startswith(device), int(pid)))
    return max(holders)[1] if holders else None


def _run_of(state_dir: str, pid: int) -> str | None:
    with (
        suppress(sqlite3.Error, Refusal),
        closing(open_database(state_dir, "mode=ro", patience=0)) as db,
    ):
        for run in select_runs(db, state_dir, EVERYTHING):
            if run.state == "running" and run.pid == pid:
                return f"run {run.id} ({run.role})"
    return None

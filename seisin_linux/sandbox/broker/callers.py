"""Who made a call: its process and its name. Only the broker's own thread asks."""

import os
import re

from .call import Call

_REMEMBERED = 1024
_PID_LIFE = 1000  # milliseconds: /proc/TID/status is slow to make, and no tid is reused so soon
_GIT_LOOKING = rb"([^\0]*/)?git\0(-[Cc]\0[^\0]*\0|--[^\0]*\0)*(diff|describe)\0"


def only_refreshes_index(call: Call, path: str) -> bool:
    """`git diff` tries to lock the index in spite of GIT_OPTIONAL_LOCKS, and does without."""
    return path.endswith("/index.lock") and bool(re.match(_GIT_LOOKING, command_line(call)))


def command_line(call: Call) -> bytes:
    """Its start. The caller can write there what it likes."""
    try:
        with open(f"/proc/{call.tid}/cmdline", "rb") as file:
            return file.read(4096)
    except OSError:
        return b""


class Callers:
    def __init__(self) -> None:
        self._pids: dict[int, tuple[int, int]] = {}
        self._tid, self._comm = 0, -1  # the last caller's /proc/TID/comm stays open

    def identify(self, call: Call, now: int) -> tuple[int, str]:
        try:
            pid, since = self._pids.get(call.tid, (0, 0))
            is_stale = now - since > _PID_LIFE
            if is_stale:
                if len(self._pids) > _REMEMBERED:
                    self._pids.clear()
                pid = call.pid()
                self._pids[call.tid] = pid, now
            if is_stale or call.tid != self._tid:
                self._open_comm(call.tid)
            return pid, os.fsdecode(os.pread(self._comm, 64, 0)[:-1])
        except (OSError, ValueError):
            self._tid = 0
            return call.tid, ""

    def _open_comm(self, tid: int) -> None:
        fresh = os.open(f"/proc/{tid}/comm", os.O_RDONLY)
        if self._comm >= 0:
            os.close(self._comm)
        self._tid, self._comm = tid, fresh

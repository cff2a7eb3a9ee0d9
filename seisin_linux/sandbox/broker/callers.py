"""Who made a call: its process and its name. Only the broker's own thread asks."""

import os
import re
from typing import NamedTuple

from .call import Call

_REMEMBERED = 8  # callers, each with an open file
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


class _KnownCaller(NamedTuple):
    pid: int
    since: int
    comm: int  # /proc/TID/comm, open


class Callers:
    def __init__(self) -> None:
        self._known: dict[int, _KnownCaller] = {}

    def identify(self, call: Call, now: int) -> tuple[int, str]:
        try:
            caller = self._known.get(call.tid)
            if not caller or now - caller.since > _PID_LIFE:
                self._forget(call.tid)
                if len(self._known) >= _REMEMBERED:
                    self._forget(next(iter(self._known)))
                caller = _KnownCaller(
                    call.pid(), now, os.open(f"/proc/{call.tid}/comm", os.O_RDONLY)
                )
                self._known[call.tid] = caller
            return caller.pid, os.fsdecode(os.pread(caller.comm, 64, 0)[:-1])
        except (OSError, ValueError):
            self._forget(call.tid)
            return call.tid, ""

    def _forget(self, tid: int) -> None:
        if caller := self._known.pop(tid, None):
            os.close(caller.comm)

"""A spool file keeps a run's backlog on disk while the journal is locked or damaged.

Each line is a JSON object with the backlog's counters and the events that are new since the line
before. The run holds a lock on its file, and removes it once it can commit. If it ends before
that, the next run that starts or ends finds the file unlocked, and commits it in its place.
"""

import fcntl
import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from .. import folder
from ..backlog import Backlog, RunStart
from ..event import Event

_COUNTERS = ("began", "denials", "lost", "dropped", "dropped_at", "status", "ended")


class Spool:
    def __init__(self, state_dir: str):
        name = os.urandom(6).hex()
        self.path = os.path.join(state_dir, folder.SPOOL + name)
        self._saved = 0  # how many of the backlog's events the file holds
        self._counters: dict[str, object] = {}
        draft = os.path.join(state_dir, f".{name}")  # nobody may find it before it is locked
        self._fd = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        fcntl.flock(self._fd, fcntl.LOCK_EX)
        os.rename(draft, self.path)

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def save(self, backlog: Backlog) -> None:
        counters = {name: getattr(backlog, name) for name in _COUNTERS}
        events = [event._asdict() for event in backlog.events[self._saved :]]
        if events or counters != self._counters:
            line = json.dumps({"start": backlog.start._asdict(), **counters, "events": events})
            # The line end comes first, so that a line after a torn one still stands alone.
            with open(self._fd, "w", closefd=False) as file:
                file.write("\n" + line)
            self._saved, self._counters = len(backlog.events), counters

    def close(self) -> None:
        os.close(self._fd)

    def remove(self) -> None:
        with suppress(OSError):
            os.unlink(self.path)
        self.close()


@contextmanager
def opened(path: str, *, claim: bool) -> Iterator[tuple[Backlog | None, bool]]:
    """The backlog in a spool file, if it holds one, and whether its run is still alive.
    With `claim`, a file whose run is gone stays locked against other runs until the block ends."""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_EX if claim else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            is_alive = False
        except BlockingIOError:
            is_alive = True
        found = os.fstat(file.fileno())
        is_wanted = stat.S_ISREG(found.st_mode) and found.st_nlink and not (claim and is_alive)
        yield _read(file) if is_wanted else None, is_alive


def _read(file: BinaryIO) -> Backlog | None:
    backlog = None
    for line in file:
        with suppress(ValueError, TypeError, KeyError, RecursionError):  # torn by a kill
            saved = json.loads(line)
            start = RunStart(**_checked(saved["start"]))
            events = [Event(**_checked(fields)) for fields in saved["events"]]
            counters = _checked({name: saved[name] for name in _COUNTERS})
            backlog = backlog or Backlog(start)
            backlog.events += events
            for name, value in counters.items():
                setattr(backlog, name, value)
    return backlog


def _checked(fields: dict[str, Any]) -> dict[str, Any]:
    """Fields of a start, an event or the counters, with tuples in place of JSON's lists."""
    checked = dict(fields)
    for name, value in checked.items():
        if name in ("command", "owners"):
            checked[name] = tuple(map(str, value))
        elif name in ("at", "count", "began", "denials", "lost", "dropped", "dropped_at", "ended"):
            if type(value) is not int or not 0 <= value < 1 << 48:
                raise ValueError(name)
        elif name in ("seq", "pid", "abi", "status", "broker", "observe"):
            if not isinstance(value, int | None):
                raise TypeError(name)
        elif not isinstance(value, str if name in ("id", "run", "role", "note") else str | None):
            raise TypeError(name)
    return checked

"""One run's way into the journal. A committed row survives SIGKILL; a fault is never silent."""

import os
import time
from _sqlite3 import Error
from collections.abc import Sequence
from typing import NamedTuple

from ..base.errors import Refusal
from . import folder
from .chain import Chain
from .escape import escape
from .event import LOST, Event
from .schema import PATIENCE, RUN, Writable, refusal_for

BACKLOG = 50_000  # events kept in memory while the journal cannot be written
_APPEND_PATIENCE = 2.0
_RETRY_PATIENCE = 0.05
_REST = 0.5
_LONG_LOG = 1 << 20  # bytes; the next launch reads the whole log
_FAULTS = (Error, OSError, Refusal, TypeError)  # TypeError: a row that someone edited
_JSON_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), ord('"'), ord("\\"))}


class RunStart(NamedTuple):
    id: str
    role: str
    policy: str
    command: tuple[str, ...]
    tracer: str  # ebpf, bcc, seccomp or off
    broker: bool
    observe: bool
    kernel: str
    abi: int
    pid: int  # the supervisor's
    note: str = ""  # why nothing was watching


def now() -> int:
    return time.time_ns() // 1_000_000


def _json(value: object) -> str:
    """Importing `json` would cost each launch more than all else that is done here."""
    if isinstance(value, dict):
        return "{" + ",".join(f'"{key}":{_json(item)}' for key, item in value.items()) + "}"
    if isinstance(value, tuple | list):
        return "[" + ",".join(map(_json, value)) + "]"
    if isinstance(value, str):
        return '"' + escape(value).translate(_JSON_ESCAPES) + '"'
    return str(value).lower()


class Writer:
    """Used by one thread at a time. `fault` says why the last write failed, if it did."""

    def __init__(self, state_dir: str, start: RunStart):
        self.fault: str | None = None
        self._state_dir = state_dir
        self._start = start
        self._began = now()
        self._store: Writable | None = None
        self._live = -1
        self._failed_at = 0.0
        self._backlog: list[Event] = []
        self._dropped = 0  # denials for which a `lost` row is still to be written
        self._dropped_at = 0
        self._unwritten = 0  # the same, over the whole run
        self._denials = self._lost = 0  # what the journal holds
        try:
            self._open()
        except _FAULTS as error:
            raise refusal_for(error, state_dir) from None

    def append(self, events: Sequence[Event]) -> bool:
        """True once these and all earlier events are committed. Never raises."""
        self._backlog += events
        if not self._backlog and not self._dropped:
            return True
        # A try on a full disk costs the whole backlog's work, too much for each batch of a flood.
        is_due = not self.fault or not events or time.monotonic() > self._failed_at + _REST
        if is_due and self._flush(_RETRY_PATIENCE if self.fault else _APPEND_PATIENCE):
            return True
        self._keep_only(BACKLOG)
        return False

    def finish(self, status: int) -> int:
        """Record the end. Returns how many denials of this run could not be written."""
        if not self._flush(PATIENCE, status):
            self._spend_reserve()
            if not self._flush(_RETRY_PATIENCE, status):
                self._keep_only(0)
                fault = self.fault
                self._flush(_RETRY_PATIENCE, status)
                self.fault = fault
        if self._store and (self._denials or self._lost or self._log_is_long()):
            self._store.checkpoint()
        self._close()
        return self._unwritten

    def _open(self) -> None:
        try:
            folder.prepare(self._state_dir)
            self._live = folder.open_live(self._state_dir)
            self._store = Writable(self._state_dir, self._live)
            self._identity = folder.identity(self._state_dir)
            self._chain = Chain(self._store.db)
            folder.keep_reserve(self._live)
            self._record_start(self._store)
        except BaseException:
            self._close()
            raise

    def _record_start(self, store: Writable) -> None:
        start = self._start
        store.db.execute("BEGIN IMMEDIATE")
        if store.db.execute("SELECT 1 FROM contexts WHERE run = ?", [escape(start.id)]).fetchone():
            raise Refusal(
                f"the journal already holds a run with the id {start.id!r}",
                "give another --run-id, or none",
            )
        detail = dict(zip(start._fields[3:], start[3:], strict=True))
        seq = self._chain.extend([self._mark("start", self._began, detail)])
        folder.hold(self._live, seq)  # before the commit, or a reader could take it for a crash
        store.db.commit()
        os.utime(self._live)

    def _flush(self, patience: float, status: int | None = None) -> bool:
        try:
            self._commit(self._current_store(), patience, status)
        except _FAULTS as error:
            self.fault = refusal_for(error, self._state_dir).cause
            self._failed_at = time.monotonic()
            return False
        self.fault = None
        return True

    def _current_store(self) -> Writable:
        if self._store and folder.identity(self._state_dir) != self._identity:
            # `git clean -x` does this. Rows would go on into a file that has no name.
            self._drop(self._denials + self._lost, self._began)
            self._denials = self._lost = 0
            self._close()
        if not self._store:
            self._open()
        assert self._store
        return self._store

    def _commit(self, store: Writable, patience: float, status: int | None) -> None:
        rows = self._backlog.copy()
        if self._dropped:
            gap = Event(self._dropped_at, *self._start[:3], "", None, LOST, reason="journal")
            rows.append(gap._replace(count=self._dropped))
        lost = self._lost + sum([row.count for row in rows if row.kind == LOST])
        denials = self._denials + self._lost + sum([row.count for row in rows]) - lost
        if status is not None:
            detail = {"status": status, "denials": denials, "lost": lost}
            rows.append(self._mark("end", now(), detail))
        store.wait_at_most(patience)
        store.db.execute("BEGIN IMMEDIATE")
        try:
            self._chain.extend(rows)
            store.db.commit()
        except BaseException:
            self._chain.forget()
            store.db.rollback()
            raise
        self._backlog, self._dropped, self._denials, self._lost = [], 0, denials, lost
        os.utime(self._live)

    def _mark(self, name: str, at: int, detail: object) -> Event:
        return Event(at, *self._start[:3], "", None, RUN, target=name, other=_json(detail), count=0)

    def _keep_only(self, size: int) -> None:
        if overflow := self._backlog[size:]:
            del self._backlog[size:]
            self._drop(sum(event.count for event in overflow), overflow[0].at)
            # A gap of unknown size cannot be folded into a number.
            self._backlog += [event for event in overflow if not event.count][:1]

    def _drop(self, count: int, at: int) -> None:
        if not self._dropped:
            self._dropped_at = at
        self._dropped += count
        self._unwritten += count

    def _spend_reserve(self) -> None:
        try:
            folder.spend_reserve(self._live)
        except OSError:
            return  # the write that follows reports what is wrong

    def _log_is_long(self) -> bool:
        try:
            return os.stat(folder.database_path(self._state_dir) + "-wal").st_size > _LONG_LOG
        except OSError:
            return False

    def _close(self) -> None:
        if self._store:
            self._store.close()
        if self._live >= 0:
            os.close(self._live)
        self._store, self._live = None, -1

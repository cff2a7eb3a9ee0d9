"""What one run has yet to put in the journal, and the transaction that puts it there."""

import time
from collections.abc import Callable
from sqlite3 import Connection
from typing import NamedTuple

from ..base.errors import Refusal
from . import chain
from .escape import escape
from .event import LOST, Event
from .schema import RUN

_JSON_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), ord('"'), ord("\\"))}
ROWS_OF_RUN = "FROM contexts CROSS JOIN entries ON context = id WHERE run = ?"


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


class StoredRun(NamedTuple):
    """What the journal holds of one run."""

    start_seq: int | None
    has_end: bool
    denials: int
    lost: int


def now() -> int:
    return time.time_ns() // 1_000_000


def stored_counts(db: Connection, run: str) -> tuple[int, int]:
    """A run's denials, and how many more its gaps stand for. `run` is escaped, as it is stored."""
    statement = f"SELECT total(count), total(count * (kind = '{LOST}')) {ROWS_OF_RUN}"
    both, lost = db.execute(statement, [run]).fetchone()
    return int(both - lost), int(lost)


class Backlog:
    def __init__(self, start: RunStart):
        self.start = start
        self.began = now()
        self.events: list[Event] = []
        self.dropped = 0  # denials for which a gap is still to be written
        self.dropped_at = 0
        self.status: int | None = None  # set at the run's end, with `ended`
        self.ended = 0
        self.denials = self.lost = 0  # what has been committed
        self.missing = 0  # all that were ever dropped
        self.was_cut = False  # rows that this run had committed have vanished
        self.start_seq: int | None = None
        self._has_end = False
        self._last: tuple[int, str] | None = None  # the number and hash of this run's last row
        self._chain = chain.Chain()

    def is_empty(self) -> bool:
        return bool(self._last) and not self.events and not self.dropped

    def keep_only(self, size: int) -> None:
        """Turn all but the first `size` events into a count."""
        if overflow := self.events[size:]:
            del self.events[size:]
            self._drop(sum(event.count for event in overflow), overflow[0].at)
            # A commit, or a gap of unknown size, cannot be folded into a number.
            self.events += [event for event in overflow if not event.count]

    def is_committed(self, db: Connection) -> bool:
        """For a spooled backlog: whoever committed it may have died before removing the file."""
        stored = self._stored(db)
        return stored.has_end or stored.denials + stored.lost > self.denials + self.lost

    def commit(
        self, db: Connection, known_end: Callable[[], int], hold: Callable[[int], None] | None
    ) -> int:
        """Returns the last row's number. `known_end` gives a row that was once committed, by any
        run. `hold` marks the run as alive, given the number of its start row."""
        db.execute("BEGIN IMMEDIATE")
        try:
            is_cut = chain.head(db)[0] < known_end()
            if not self._last or chain.hash_of(db, self._last[0]) != self._last[1]:
                is_cut = is_cut or bool(self._last)
                self._take_stock(db)
            start_seq = self.start_seq or self._chain.extend(db, [self._start_row()])[0]
            if hold:
                hold(start_seq)  # before the commit, or a reader could take the run for a crash
            rows = [self._gap(now(), 0)] if is_cut else []
            rows += self.events
            rows += [self._gap(self.dropped_at, self.dropped)] if self.dropped else []
            lost = self.lost + sum([row.count for row in rows if row.kind == LOST])
            denials = self.denials + self.lost + sum([row.count for row in rows]) - lost
            if self.status is not None and not self._has_end:
                totals = {"status": self.status, "denials": denials, "lost": lost}
                rows.append(self._run_row("end", self.ended, totals))
            last = self._chain.extend(db, rows)
            db.commit()
        except BaseException:
            self._chain.forget()
            db.rollback()
            raise
        self.events, self.dropped, self.denials, self.lost = [], 0, denials, lost
        self.start_seq, self._has_end, self._last = start_seq, self.status is not None, last
        return last[0]

    def _take_stock(self, db: Connection) -> None:
        """Compare the journal with what this run has committed, and count what is gone."""
        self._chain.forget()
        stored = self._stored(db)
        self.was_cut = self.was_cut or bool(self._last)
        self._drop(max(0, self.denials + self.lost - stored.denials - stored.lost), self.began)
        self.start_seq, self._has_end, self.denials, self.lost = stored

    def refuse_used_id(self, db: Connection) -> None:
        self._stored(db)

    def _stored(self, db: Connection) -> StoredRun:
        run = escape(self.start.id)
        statement = f"SELECT target, seq, at {ROWS_OF_RUN} AND kind = '{RUN}'"
        marks = {target: (seq, at) for target, seq, at in db.execute(statement, [run])}
        start_seq, began = marks.get("start", (None, None))
        if marks and began != self.began:
            raise Refusal(
                f"the journal already holds a run with the id {self.start.id!r}",
                "give another --run-id, or none",
            )
        denials, lost = stored_counts(db, run)
        return StoredRun(start_seq=start_seq, has_end="end" in marks, denials=denials, lost=lost)

    def _drop(self, count: int, at: int) -> None:
        if not self.dropped:
            self.dropped_at = at
        self.dropped += count
        self.missing += count

    def _start_row(self) -> Event:
        detail = self.start._asdict()
        del detail["id"], detail["role"], detail["policy"]  # every row has these
        return self._run_row("start", self.began, detail)

    def _run_row(self, name: str, at: int, detail: object) -> Event:
        return self._gap(at, 0)._replace(kind=RUN, reason=None, target=name, other=_json(detail))

    def _gap(self, at: int, count: int) -> Event:
        return Event(
            at=at,
            run=self.start.id,
            role=self.start.role,
            policy=self.start.policy,
            source="",
            verdict=None,
            kind=LOST,
            reason="journal",
            count=count,
        )


def _json(value: object) -> str:
    """JSON whose strings are escaped as all stored text is. A launch does not import `json`."""
    if isinstance(value, dict):
        return "{" + ",".join(f'"{key}":{_json(item)}' for key, item in value.items()) + "}"
    if isinstance(value, tuple | list):
        return "[" + ",".join(map(_json, value)) + "]"
    if isinstance(value, str):
        return '"' + escape(value).translate(_JSON_ESCAPES) + '"'
    return "null" if value is None else str(value).lower()

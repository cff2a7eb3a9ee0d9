"""Runs as the journal knows them: how each was watched, and how it ended."""

import json
from collections.abc import Iterator
from itertools import groupby
from sqlite3 import Connection, DatabaseError
from typing import Any, NamedTuple

from . import folder
from .escape import escape, unescape
from .event import LOST
from .schema import RUN
from .selection import Filter


class Run(NamedTuple):
    """What only the start tells is empty once that row is pruned."""

    id: str
    role: str
    policy: str
    state: str  # running, ended, or crashed: gone without recording its end
    started: int | None
    ended: int | None
    status: int | None
    denials: int
    lost: int
    watched: bool  # False: no tracer, or one that stopped on the way
    first_seq: int
    command: tuple[str, ...] = ()
    tracer: str | None = None
    broker: bool | None = None
    observe: bool | None = None
    kernel: str | None = None
    abi: int | None = None
    pid: int | None = None
    note: str = ""


class _Mark(NamedTuple):
    seq: int
    at: int
    detail: dict[str, Any]


_ROWS_OF_RUN = "FROM contexts CROSS JOIN entries ON context = id WHERE run = ?"
_MARKS = f"""
SELECT run, role, policy, target, seq, at, other
FROM contexts AS own CROSS JOIN entries ON context = id
WHERE kind = '{RUN}' AND role = coalesce(:role, role) {{of_run}}
AND NOT EXISTS (
    SELECT 1 FROM contexts CROSS JOIN entries ON context = id
    WHERE run = own.run AND kind = '{RUN}' AND (
        target = 'end' AND (seq <= :after OR at < :since) OR target = 'start' AND at >= :until))
ORDER BY run
"""


def select_runs(db: Connection, state_dir: str, filter: Filter, after: int = 0) -> list[Run]:
    """The runs that overlap the filter's times and had not ended by row `after`, oldest first."""
    run, role = (name and escape(name) for name in (filter.run, filter.role))
    statement = _MARKS.format(of_run="" if run is None else "AND run = :run")
    rows = db.execute(
        statement, filter._asdict() | {"run": run, "role": role, "after": after}
    ).fetchall()
    try:
        return sorted(_runs(db, state_dir, rows, filter.since), key=lambda run: run.first_seq)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise DatabaseError("a run's record cannot be read") from None


def _runs(db: Connection, state_dir: str, rows: list[Any], since: int | None) -> Iterator[Run]:
    for (name, role, policy), group in groupby(rows, lambda row: row[:3]):
        marks = {row[3]: _mark(*row[4:]) for row in group}
        start, end = marks.get("start"), marks.get("end")
        alive = not end and start and folder.is_held(state_dir, start.seq)
        if not end and not alive:
            end = _late_end(db, name)
            if not end and since and _last_seen(db, name) < since:
                continue
        told = _told_at_start(start) if start else {}
        denials, lost = (end.detail["denials"], end.detail["lost"]) if end else _sums(db, name)
        yield Run(
            unescape(name),
            role,
            policy,
            state="ended" if end else "running" if alive else "crashed",
            started=start.at if start else None,
            ended=end.at if end else None,
            status=end.detail["status"] if end else None,
            denials=denials,
            lost=lost,
            watched=told.get("tracer") != "off" and not _tracer_stopped(db, name),
            first_seq=min(mark.seq for mark in marks.values()),
            **told,
        )


def _mark(seq: int, at: int, detail: str) -> _Mark:
    return _Mark(seq, at, json.loads(unescape(detail)))


def _told_at_start(start: _Mark) -> dict[str, Any]:
    told = {name: start.detail[name] for name in Run._field_defaults}
    return told | {"command": tuple(map(unescape, told["command"])), "note": unescape(told["note"])}


def _late_end(db: Connection, name: str) -> _Mark | None:
    """The run may have ended between our reading its rows and our asking whether it lives."""
    statement = f"SELECT seq, at, other {_ROWS_OF_RUN} AND kind = '{RUN}' AND target = 'end'"
    row = db.execute(statement, [name]).fetchone()
    return _mark(*row) if row else None


def _last_seen(db: Connection, name: str) -> int:
    return int(db.execute(f"SELECT max(at) {_ROWS_OF_RUN}", [name]).fetchone()[0] or 0)


def _sums(db: Connection, name: str) -> tuple[int, int]:
    statement = f"SELECT total(count), total(count * (kind = '{LOST}')) {_ROWS_OF_RUN}"
    both, lost = db.execute(statement, [name]).fetchone()
    return int(both - lost), int(lost)


def _tracer_stopped(db: Connection, name: str) -> bool:
    statement = f"SELECT 1 FROM contexts WHERE run = ? AND kind = '{LOST}' AND reason = 'unwatched'"
    return db.execute(statement, [name]).fetchone() is not None

"""Runs as the journal knows them: how each was watched, and how it ended."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from sqlite3 import Connection
from typing import Any, NamedTuple

from . import folder
from .backlog import ROWS_OF_RUN, Backlog, stored_counts
from .escape import escape, unescape
from .event import LOST
from .faults import spool
from .faults.kinds import BadRow
from .schema import BEHIND, RUN
from .selection import Filter


class Run(NamedTuple):
    """The fields from `command` to `note` come from the start row, and are empty if that was
    pruned."""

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
    waiting: int | None = None  # events in its spool file, if it has one


class _Mark(NamedTuple):
    seq: int
    at: int
    detail: dict[str, Any]


_TOLD_AT_START = ("command", "tracer", "broker", "observe", "kernel", "abi", "pid", "note")
_MARKS = f"""
SELECT run, role, policy, target, seq, at, other
FROM contexts AS own CROSS JOIN entries ON context = id
WHERE kind = '{RUN}' AND role = coalesce(:role, role) {{of_run}}
AND (NOT :after AND :since IS NULL AND :until IS NULL OR NOT EXISTS (
    SELECT 1 FROM contexts CROSS JOIN entries ON context = id
    WHERE run = own.run AND kind = '{RUN}' AND (
        target = 'end' AND (seq <= :after OR at < :since) OR target = 'start' AND at >= :until)))
ORDER BY run, seq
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
        raise BadRow("a run's record cannot be read") from None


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
        denials, lost = (
            (end.detail["denials"], end.detail["lost"]) if end else stored_counts(db, name)
        )
        if not end and not alive and BEHIND in marks:
            lost += marks[BEHIND].detail["waiting"]
        yield Run(
            id=unescape(name),
            role=role,
            policy=policy,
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


def with_spooled(runs: list[Run], state_dir: str, filter: Filter) -> list[Run]:
    """Add what only spool files know: runs, or their later parts, that wait to be committed."""
    by_id = {run.id: run for run in runs}
    for path in folder.spool_paths(state_dir):
        with suppress(OSError), spool.opened(path, claim=False) as (backlog, is_alive):
            if backlog and _passes(run := _spooled_run(backlog, is_alive), filter):
                stored = by_id.get(run.id, run)
                by_id[run.id] = run._replace(first_seq=stored.first_seq)
    return list(by_id.values())


def _spooled_run(backlog: Backlog, is_alive: bool) -> Run:
    has_ended = backlog.status is not None
    waiting = sum(event.count for event in backlog.events)
    lost = sum(event.count for event in backlog.events if event.kind == LOST)
    has_stopped = any(event.reason == "unwatched" for event in backlog.events)
    return Run(
        **backlog.start._asdict(),
        state="ended" if has_ended else "running" if is_alive else "crashed",
        started=backlog.began,
        ended=backlog.ended if has_ended else None,
        status=backlog.status,
        denials=backlog.denials + waiting - lost,
        lost=backlog.lost + backlog.dropped + lost,
        watched=backlog.start.tracer != "off" and not has_stopped,
        first_seq=0,
        waiting=waiting,
    )


def _passes(run: Run, filter: Filter) -> bool:
    return (
        filter.run in (None, run.id)
        and filter.role in (None, run.role)
        and (filter.since is None or run.ended is None or run.ended >= filter.since)
        and (filter.until is None or (run.started or 0) < filter.until)
    )


def _mark(seq: int, at: int, detail: str) -> _Mark:
    return _Mark(seq, at, json.loads(unescape(detail)))


def _told_at_start(start: _Mark) -> dict[str, Any]:
    told = {name: start.detail[name] for name in _TOLD_AT_START}
    return told | {"command": tuple(map(unescape, told["command"])), "note": unescape(told["note"])}


def _late_end(db: Connection, name: str) -> _Mark | None:
    """The run may have ended between our reading its rows and our asking whether it lives."""
    statement = f"SELECT seq, at, other {ROWS_OF_RUN} AND kind = '{RUN}' AND target = 'end'"
    row = db.execute(statement, [name]).fetchone()
    return _mark(*row) if row else None


def _last_seen(db: Connection, name: str) -> int:
    return int(db.execute(f"SELECT max(at) {ROWS_OF_RUN}", [name]).fetchone()[0] or 0)


def _tracer_stopped(db: Connection, name: str) -> bool:
    statement = f"SELECT 1 FROM contexts WHERE run = ? AND kind = '{LOST}' AND reason = 'unwatched'"
    return db.execute(statement, [name]).fetchone() is not None

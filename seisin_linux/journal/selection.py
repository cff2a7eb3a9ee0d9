"""Turning a filter into SQL, and rows into events, a page at a time.

Each page is a query of its own. That way a slow reader holds no snapshot, which would make SQLite's
log grow, and memory does not depend on the size of the journal.
"""

import heapq
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from sqlite3 import Connection
from typing import Any, NamedTuple

from ..policy.rules.patterns import Pattern, parse_pattern, split
from .escape import escape, unescape
from .event import LOST, Event
from .faults.kinds import BadRow
from .schema import CONTEXT_COLUMNS, PRUNE, RUN, snapshot

PAGE = 2000
_SHORT_RANGE = 4 * PAGE  # so few rows are read faster than their contexts are looked up


class Filter(NamedTuple):
    """Only `role`, `run`, `since`, `until` and `kind` apply to gaps: a gap may hide anything."""

    role: str | None = None
    owner: str | None = None
    run: str | None = None
    path: str | None = None  # a pattern as in the policy, over `target` and `other`
    source: str | None = None
    verdict: str | None = None
    since: int | None = None  # milliseconds since the epoch; included
    until: int | None = None  # excluded
    kind: str | None = None
    harmless: bool | None = None  # only the harmless denials, or only the rest with the gaps


EVERYTHING = Filter()

_OF_CONTEXT = {
    "role": "role = :role",
    "run": "run = :run",
    "kind": "kind = :kind",
    "harmless": "(reason = 'harmless') = :harmless",
    "owner": f"(kind = '{LOST}' OR instr(',' || owners || ',', ',' || :owner || ','))",
    "source": f"(kind = '{LOST}' OR source = :source)",
    "verdict": f"(kind = '{LOST}' OR verdict = :verdict)",
}
_OF_ROW = {
    "since": "+at >= :since",
    "until": "+at < :until",
    "path": "(target GLOB :rough OR other GLOB :rough)",
}


class Selection:
    def __init__(self, db: Connection, filter: Filter):
        self._db = db
        self._filter = filter
        self._values = {
            name: escape(value) if isinstance(value, str) else value
            for name, value in filter._asdict().items()
            if value is not None
        }
        self._contexts: dict[int, tuple[Any, ...]] = {}
        self._pattern = None if filter.path is None else parse_pattern(filter.path)
        if self._pattern:
            self._values["rough"] = _rough_glob(self._pattern)

    def events(self, after: int, upto: int, *, backward: bool = False) -> Iterator[Event]:
        """The events with `after < seq <= upto`."""
        if upto - after > _SHORT_RANGE:
            after, upto = self._narrowed_by_time(after, upto)
        context = [test for name, test in _OF_CONTEXT.items() if name in self._values]
        row = [test for name, test in _OF_ROW.items() if name in self._values]
        if not self._pattern:
            return self._stream(context, row, after, upto, backward)
        gaps = self._stream([*context, f"kind = '{LOST}'"], row[:-1], after, upto, backward)
        named = filter(self._is_on_path, self._stream(context, row, after, upto, backward))
        return heapq.merge(gaps, named, key=attrgetter("seq"), reverse=backward)

    def start_of_last(self, count: int, after: int, upto: int) -> int:
        """The `after` that leaves only the last `count` events."""
        if not count:
            return upto
        if count >= upto - after:
            return after
        near = max(after, upto - min(8 * count, _SHORT_RANGE))  # most often they all lie there
        spans = ((near, upto), (after, near))
        events = (event for span in spans for event in self.events(*span, backward=True))
        first = next(islice(events, count - 1, None), None)
        return first.seq - 1 if first else after

    def total(self, after: int, upto: int) -> int:
        """The sum of these events' counts."""
        if self._pattern or upto - after <= _SHORT_RANGE:
            return sum(event.count for event in self.events(after, upto))
        context = [test for name, test in _OF_CONTEXT.items() if name in self._values]
        row = [test for name, test in _OF_ROW.items() if name in self._values]
        tests = " AND ".join(["seq > :after", "seq <= :upto", *context, *row])
        statement = (
            f"SELECT total(count) FROM contexts CROSS JOIN entries ON context = id WHERE {tests}"
        )
        values = self._values | {"after": after, "upto": upto}
        return int(self._db.execute(statement, values).fetchone()[0])

    def runs_with_rows(self, after: int, upto: int) -> set[str]:
        statement = (
            "SELECT DISTINCT run FROM entries NOT INDEXED CROSS JOIN contexts ON id = context"
            " WHERE seq > ? AND seq <= ?"
        )
        return {unescape(run) for (run,) in self._db.execute(statement, (after, upto))}

    def last_pruned(self) -> int:
        return int(self._db.execute("SELECT min(seq) FROM entries").fetchone()[0] or 1) - 1

    def runs_started(self, after: int, upto: int) -> tuple[str, ...]:
        statement = (
            "SELECT run FROM entries CROSS JOIN contexts ON id = context"
            f" WHERE seq > ? AND seq <= ? AND target = 'start' AND kind = '{RUN}'"
        )
        return tuple(unescape(run) for (run,) in self._db.execute(statement, (after, upto)))

    def _narrowed_by_time(self, after: int, upto: int) -> tuple[int, int]:
        since, until = self._filter.since, self._filter.until
        if since is None and until is None:
            return after, upto
        first, last = self._db.execute(
            "SELECT min(seq), max(seq) FROM entries INDEXED BY entries_by_time"
            " WHERE at >= ? AND at < ?",
            (since or 0, 2**62 if until is None else until),
        ).fetchone()
        return (upto, upto) if first is None else (max(after, first - 1), min(upto, last))

    def _stream(
        self, context: list[str], row: list[str], after: int, upto: int, backward: bool
    ) -> Iterator[Event]:
        while after < upto:
            statement = _statement(context, row, upto - after > _SHORT_RANGE, backward)
            values = self._values | {"after": after, "upto": upto}
            with snapshot(self._db):
                rows = self._db.execute(statement, values).fetchall()
                events = self._as_events(rows)
            yield from events
            if len(rows) < PAGE:
                return
            after, upto = (after, rows[-1][0] - 1) if backward else (rows[-1][0], upto)

    def _as_events(self, rows: list[Any]) -> list[Event]:
        events = []
        for seq, at, number, target, other, pid, count in rows:
            if not (type(at) is type(count) is int and type(target) is type(other) is str):
                raise BadRow(f"row {seq} holds a value of the wrong type")
            front, owners, reason, comm = self._contexts.get(number) or self._context(number, seq)
            if front:
                names = unescape(target) or None, unescape(other) or None
                fields = (at, *front, *names, owners, reason, pid or None, comm, count, seq)
                events.append(Event._make(fields))
        return events

    def _context(self, number: int, seq: int) -> tuple[Any, ...]:
        statement = f"SELECT {CONTEXT_COLUMNS} FROM contexts WHERE id = ?"
        stored = self._db.execute(statement, [number]).fetchone()
        if not stored or not all(isinstance(text, str) for text in stored):
            raise BadRow(f"row {seq} has no context")
        *front, owners, reason, comm = map(unescape, stored)
        if len(self._contexts) > PAGE:
            self._contexts.clear()
        self._contexts[number] = (
            None if front[5] in (RUN, PRUNE) else (*front[:4], *(t or None for t in front[4:])),
            tuple(owners.split(",")) if owners else (),
            reason or None,
            comm or None,
        )
        return self._contexts[number]

    def _is_on_path(self, event: Event) -> bool:
        assert self._pattern and self._filter.path is not None
        absolute = self._filter.path.startswith("/")
        anywhere = not absolute and not self._pattern.prefix and self._pattern.rest[0] == "**"
        return any(
            (anywhere or name.startswith("/") == absolute) and self._pattern.covers(split(name))
            for name in (event.target, event.other)
            if name and event.kind != LOST
        )


def _rough_glob(pattern: Pattern) -> str:
    """A glob for SQLite that lets through all that the pattern covers, and little else."""
    text = "*".join(["", "/".join(pattern.prefix), *pattern.rest, ""])
    return escape(text).replace("?", "*").replace("[", "[[]")


def _statement(context: list[str], row: list[str], is_long: bool, backward: bool) -> str:
    tests = ["seq > :after", "seq <= :upto", *row]
    index = "NOT INDEXED"
    if context and is_long:
        index = "INDEXED BY entries_by_context"
        tests.append(f"context IN (SELECT id FROM contexts WHERE {' AND '.join(context)})")
    elif context:
        tests.append(
            f"EXISTS (SELECT 1 FROM contexts WHERE id = context AND {' AND '.join(context)})"
        )
    return (
        f"SELECT seq, at, context, target, other, pid, count FROM entries {index}"
        f" WHERE {' AND '.join(tests)} ORDER BY seq {'DESC' if backward else ''} LIMIT {PAGE}"
    )

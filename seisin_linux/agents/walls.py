"""The command `walls`: what a role is denied again and again, counted from the journal."""

import marshal
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from ..base.errors import Refusal
from ..journal import render
from ..journal.event import LOST, Event


class Wall(NamedTuple):
    last: Event
    first_at: int
    times: int
    runs: int


# A storm can leave a million walls. SQLite sorts them in a temporary file, and so in little memory.
_WALLS = """
SELECT last.event, first.at, times, runs FROM (
    SELECT min(rowid) AS first_row, max(rowid) AS last_row, sum(count) AS times,
        count(DISTINCT run) AS runs
    FROM denials GROUP BY wall HAVING times >= ?
)
CROSS JOIN denials AS first ON first.rowid = first_row
CROSS JOIN denials AS last ON last.rowid = last_row
ORDER BY times DESC, last.at DESC, first_row
"""


class Walls:
    def __init__(self, events: Iterable[Event], at_least: int):
        self.gaps = 0  # behind which there may be more; known once the first wall is
        self._events, self._at_least = events, min(at_least, 2**62)

    def __iter__(self) -> Iterator[Wall]:
        """The most often met first."""
        try:
            with closing(sqlite3.connect("")) as db:
                db.execute("CREATE TABLE denials (wall, run, at, count, event)")
                db.executemany("INSERT INTO denials VALUES (?, ?, ?, ?, ?)", self._denials())
                for last, first_at, times, runs in db.execute(_WALLS, [self._at_least]):
                    yield Wall(Event._make(marshal.loads(last)), first_at, times, runs)
        except sqlite3.OperationalError as error:
            fix = "set TMPDIR to a folder with free space, or read less with --since"
            raise Refusal(f"cannot sort the denials: {error}", fix) from None

    def _denials(self) -> Iterator[tuple[object, ...]]:
        for event in self._events:
            if event.kind == LOST:
                self.gaps += 1
            elif event.verdict == "denied" and event.reason != "harmless":
                wall = ascii((event.kind, event.action, event.target))
                yield wall, ascii(event.run), event.at, event.count, marshal.dumps(tuple(event))


def describe(wall: Wall) -> str:
    times = f"{render.plural(wall.times, 'time')} in {render.plural(wall.runs, 'run')}"
    return f"{times}: {render.describe(wall.last._replace(count=1))}"


def as_json(wall: Wall) -> dict[str, object]:
    event = render.as_json(wall.last)
    shared = {
        name: event[name] for name in ("role", "kind", "action", "target", "owners", "reason")
    }
    times = {"first_at": render.timestamp(wall.first_at), "last_at": event["at"]}
    return {"v": 1, **shared, "count": wall.times, "runs": wall.runs, **times}

"""The hash chain, and the one way in which rows are added to it."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from operator import attrgetter
from sqlite3 import Connection

from .escape import escape
from .event import Event
from .schema import CONTEXT_COLUMNS, ENTRY_COLUMNS

ORIGIN = "0" * 64
_WIDTH = 8
# Each statement gives up the GIL, and must wait to get it back, so one statement carries many rows.
_INSERTS = {
    rows * _WIDTH: f"INSERT OR FAIL INTO entries ({ENTRY_COLUMNS}) VALUES "
    + ",".join(["(?,?,?,?,?,?,?,?)"] * rows)
    for rows in (512, 64, 8, 1)
}
_INSERT_CONTEXT = f"INSERT INTO contexts ({CONTEXT_COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?,?,?,?)"
_CACHED_CONTEXTS = 4096
_context_of = attrgetter(*CONTEXT_COLUMNS.split(", "))


def context_hash(fields: Iterable[object]) -> str:
    return sha256("\0".join(map(str, fields)).encode()).hexdigest()


def row_hash(
    previous: str,
    at: int,
    context: str,
    target: str,
    other: str,
    pid: int,
    count: int,
) -> str:
    """Stored text holds no NUL, so the fields cannot run into each other."""
    text = f"{previous}\0{at}\0{context}\0{target}\0{other}\0{pid}\0{count}"
    return sha256(text.encode()).hexdigest()


def head(db: Connection) -> tuple[int, str]:
    last = db.execute("SELECT seq, hash FROM entries ORDER BY seq DESC LIMIT 1").fetchall()
    return last[0] if last else (0, ORIGIN)


def hash_of(db: Connection, seq: int) -> str | None:
    found = db.execute("SELECT hash FROM entries WHERE seq = ?", [seq]).fetchall()
    return found[0][0] if found else None


class Chain:
    """Adds rows inside the caller's write transaction, and remembers the contexts that it stored.
    Call `forget` when those may be gone: after a rollback, or in a journal that was replaced."""

    def __init__(self) -> None:
        self._contexts: dict[object, tuple[int, str]] = {}

    def forget(self) -> None:
        self._contexts.clear()

    def extend(self, db: Connection, events: Sequence[Event]) -> tuple[int, str]:
        """Returns the new head: the last row's number and hash."""
        seq, digest = head(db)
        known = self._contexts.get
        values: list[object] = []
        for event in events:
            number, context = known(_context_of(event)) or self._add_context(db, event)
            # Nothing is stored as NULL: Python binds None several times more slowly.
            target = escape(event.target) if event.target else ""
            other = escape(event.other) if event.other else ""
            at, pid, count = event.at, event.pid or 0, event.count
            seq += 1
            digest = row_hash(digest, at, context, target, other, pid, count)
            values += (seq, at, number, target, other, pid, count, digest)
        _insert(db, values)
        return seq, digest

    def _add_context(self, db: Connection, event: Event) -> tuple[int, str]:
        key = _context_of(event)
        fields = [escape(",".join(part) if type(part) is tuple else part or "") for part in key]
        number = db.execute(_INSERT_CONTEXT, fields).lastrowid or 0
        if len(self._contexts) >= _CACHED_CONTEXTS:
            self.forget()
        self._contexts[key] = number, context_hash(fields)
        return self._contexts[key]


def _insert(db: Connection, values: list[object]) -> None:
    done = 0
    for size, statement in _INSERTS.items():
        while len(values) - done >= size:
            db.execute(statement, values[done : done + size])
            done += size

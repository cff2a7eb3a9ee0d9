"""The hash chain, and the one way in which rows are added to it."""

from _sqlite3 import Connection
from collections.abc import Iterable, Sequence
from hashlib import sha256

from .escape import escape
from .event import Event
from .schema import CONTEXT_COLUMNS, ENTRY_COLUMNS

ORIGIN = "0" * 64
_WIDTH = 8
# Each statement gives up the interpreter's lock once, so one statement carries many rows.
_INSERTS = {
    rows * _WIDTH: f"INSERT OR FAIL INTO entries ({ENTRY_COLUMNS}) VALUES "
    + ",".join(["(?,?,?,?,?,?,?,?)"] * rows)
    for rows in (512, 64, 8, 1)
}
_INSERT_CONTEXT = f"INSERT INTO contexts ({CONTEXT_COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?,?,?,?)"
_CACHED_CONTEXTS = 4096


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


class Chain:
    """Adds rows inside the caller's write transaction. Call `forget` when that is rolled back."""

    def __init__(self, db: Connection):
        self._db = db
        self._contexts: dict[tuple[object, ...], tuple[int, str]] = {}

    def forget(self) -> None:
        self._contexts.clear()

    def extend(self, events: Sequence[Event]) -> int:
        """Returns the last row's number."""
        seq, digest = head(self._db)
        known = self._contexts.get
        values: list[object] = []
        for event in events:
            (at, run, role, policy, source, verdict, kind, action, syscall, errno,
             target, other, owners, reason, pid, comm, count, _) = event  # fmt: skip
            key = run, role, policy, source, verdict, kind, action, syscall, errno, owners, reason, comm  # fmt: skip # noqa: E501
            number, context = known(key) or self._add_context(key, event)
            # Nothing is stored as NULL: Python binds None several times more slowly.
            target = escape(target) if target else ""
            other = escape(other) if other else ""
            pid = pid or 0
            seq += 1
            digest = row_hash(digest, at, context, target, other, pid, count)
            values += (seq, at, number, target, other, pid, count, digest)
        self._insert(values)
        return seq

    def _add_context(self, key: tuple[object, ...], event: Event) -> tuple[int, str]:
        texts = (*event[1:10], ",".join(event.owners), event.reason, event.comm)
        fields = [escape(text or "") for text in texts]
        number = self._db.execute(_INSERT_CONTEXT, fields).lastrowid or 0
        if len(self._contexts) >= _CACHED_CONTEXTS:
            self.forget()
        self._contexts[key] = number, context_hash(fields)
        return self._contexts[key]

    def _insert(self, values: list[object]) -> None:
        done = 0
        for size, statement in _INSERTS.items():
            while len(values) - done >= size:
                self._db.execute(statement, values[done : done + size])
                done += size

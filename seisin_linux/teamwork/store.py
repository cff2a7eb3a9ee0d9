"""`teamwork.db`: the handoffs, and what people decided about requests."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from ..base.errors import Refusal
from ..journal import folder
from ..journal.faults.kinds import is_damage

FILE = "teamwork.db"
VERSION = 1

_SCHEMA = (
    """CREATE TABLE handoffs (
        id TEXT PRIMARY KEY, role TEXT NOT NULL, target BLOB NOT NULL, owners TEXT NOT NULL,
        status TEXT NOT NULL, reason BLOB NOT NULL, patch BLOB, run TEXT, at INTEGER NOT NULL,
        parent TEXT, taken_by TEXT, closed_by TEXT, closed_in TEXT, closed_at INTEGER, note BLOB
    )""",
    "CREATE INDEX handoffs_by_status ON handoffs (status)",
    """CREATE TABLE decisions (
        request TEXT NOT NULL, status TEXT NOT NULL, at INTEGER NOT NULL, person BLOB NOT NULL,
        reason BLOB, entry BLOB
    )""",
    f"PRAGMA user_version = {VERSION}",
)


def now() -> int:
    return time.time_ns() // 1_000_000


def pack(text: str | None) -> bytes | None:
    """SQLite's text cannot hold the lone surrogates that stand for bytes in file names."""
    return None if text is None else text.encode("utf-8", "surrogatepass")


def unpack(row: tuple[Any, ...]) -> list[Any]:
    return [v.decode("utf-8", "surrogatepass") if isinstance(v, bytes) else v for v in row]


def select(state_dir: str, query: str, values: tuple[object, ...] = ()) -> list[list[Any]]:
    return [unpack(row) for row in stored_rows(state_dir, query, values)]


def stored_rows(state_dir: str, query: str, values: tuple[object, ...] = ()) -> list[Any]:
    """Rows, or none where there is no store: reading never makes one."""
    path = os.path.join(state_dir, FILE)
    if not os.path.lexists(path):
        return []
    with _connected(path) as db:
        return db.execute(query, values).fetchall() if _version(db, path) else []


@contextmanager
def transaction(state_dir: str) -> Iterator[sqlite3.Connection]:
    """One writer at a time; an exception undoes everything."""
    path = os.path.join(state_dir, FILE)
    make_folder(state_dir)
    with _connected(path) as db:
        db.execute("BEGIN IMMEDIATE")
        if not _version(db, path):
            for statement in _SCHEMA:
                db.execute(statement)
        yield db
        db.execute("COMMIT")


@contextmanager
def _connected(path: str) -> Iterator[sqlite3.Connection]:
    if os.path.islink(path):  # a checkout could bring one, to lead our writes elsewhere
        raise Refusal("this is a symlink, which a state folder never holds", "remove it", file=path)
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as db:
            yield db
    except sqlite3.OperationalError as error:
        fix = "check the state folder's permissions and free space, then try again"
        raise Refusal(f"cannot use the store of handoffs: {error}", fix, file=path) from None
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        fix = "restore it, or move it away to start without past handoffs and decisions"
        raise Refusal(f"the store of handoffs is damaged: {error}", fix, file=path) from None


def _version(db: sqlite3.Connection, path: str) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        cause = f"it has format {version}, and this seisin-linux knows only {VERSION}"
        raise Refusal(cause, "upgrade seisin-linux", file=path)
    return version


def make_folder(state_dir: str) -> None:
    try:
        folder.prepare(state_dir)
    except OSError as error:
        cause = f"cannot use the state folder: {error.strerror}"
        raise Refusal(cause, "choose another with --state-dir", file=state_dir) from None

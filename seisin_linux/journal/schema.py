"""The stored format, and how a connection to it is opened.

What many rows share stands once, in `contexts`. That keeps a row to eight values and two indexes
that only grow at their ends, so the cost of a write does not grow with the journal.
"""

import fcntl
import os
from _sqlite3 import Connection, Error, connect  # `sqlite3` would import datetime at each launch
from typing import Final

from ..base.errors import Refusal
from .folder import create_once, database_path, remove_leftovers

VERSION = 1
APPLICATION_ID = 0x53454953  # "SEIS"
PATIENCE = 10.0  # seconds to wait for another process's lock

# Kinds of context whose rows are bookkeeping, not events. Their `other` holds a JSON object.
RUN: Final = "run"
PRUNE: Final = "prune"

CONTEXT_COLUMNS = (
    "run, role, policy, source, verdict, kind, action, syscall, errno, owners, reason, comm"
)
ENTRY_COLUMNS = "seq, at, context, target, other, pid, count, hash"

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE contexts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT, role TEXT, policy TEXT, source TEXT, verdict TEXT, kind TEXT,
    action TEXT, syscall TEXT, errno TEXT, owners TEXT, reason TEXT, comm TEXT
);
CREATE TABLE entries (
    seq INTEGER PRIMARY KEY, at INTEGER, context INTEGER,
    target TEXT, other TEXT, pid INTEGER, count INTEGER, hash TEXT
);
CREATE INDEX contexts_by_run ON contexts (run);
CREATE INDEX entries_by_context ON entries (context);
CREATE INDEX entries_by_time ON entries (at);
CREATE VIEW events AS
    SELECT seq, at, {CONTEXT_COLUMNS}, target, other, pid, count
    FROM entries JOIN contexts ON id = context WHERE kind NOT IN ('{RUN}', '{PRUNE}');
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""

_SET_ASIDE = "move journal.db* out of the state folder; the next run starts a new journal"
_ACCESS = "check the state folder's owner and permissions, or name another with --state-dir"
_LOCKED = (
    "the journal is locked by another program",
    "close that program, such as a sqlite3 shell",
)
_FULL = (
    "the journal's disk is full",
    "free some space, then `seisin-linux log prune --before 30d`",
)
_FAULTS = {
    "SQLITE_BUSY": _LOCKED,
    "SQLITE_PROTOCOL": _LOCKED,
    "SQLITE_FULL": _FULL,
    "SQLITE_IOERR_SHMSIZE": _FULL,
    "SQLITE_IOERR": ("the journal's disk fails or is full", "check the disk and its free space"),
    "SQLITE_CANTOPEN": ("cannot open the journal", _ACCESS),
    "SQLITE_READONLY": ("cannot write the journal", _ACCESS),
}


def refusal_for(error: Exception, state_dir: str) -> Refusal:
    """Say what a failure of SQLite or of the file system means to the user."""
    if isinstance(error, Refusal):
        return error
    path = database_path(state_dir)
    if isinstance(error, OSError):
        import errno

        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return Refusal(*_FULL, file=path)
        if error.errno == errno.EACCES and (refusal := _foreign_folder(state_dir)):
            return refusal
        return Refusal(f"cannot use the journal: {error.strerror}", _ACCESS, file=path)
    name = getattr(error, "sqlite_errorname", "")
    known = (fault for prefix, fault in _FAULTS.items() if name.startswith(prefix))
    return Refusal(*next(known, (f"the journal is damaged ({error})", _SET_ASIDE)), file=path)


def _foreign_folder(state_dir: str) -> Refusal | None:
    """Root meets this too: a run gives up its capabilities before it opens the journal."""
    nearest = os.path.abspath(state_dir)
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if (owner := os.stat(nearest).st_uid) == os.geteuid():
        return None
    cause = f"cannot use the journal: this folder belongs to uid {owner}, not to {os.geteuid()}"
    fix = "run as that user, chown the folder, or name another with --state-dir"
    return Refusal(cause, fix, file=nearest)


def open_database(state_dir: str, options: str) -> Connection:
    path = os.path.abspath(database_path(state_dir))
    for character in "%?#":
        path = path.replace(character, f"%{ord(character):02x}")
    uri = f"file://{path}?{options}"
    return connect(uri, PATIENCE, isolation_level=None, check_same_thread=False, uri=True)


def is_ready(db: Connection, state_dir: str) -> bool:
    """False while it has no tables yet. Refuses a database that we must not touch."""
    db.execute("BEGIN")
    try:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        (application,) = db.execute("PRAGMA application_id").fetchone()
        (changes,) = db.execute("PRAGMA schema_version").fetchone()
    finally:
        db.rollback()
    path = database_path(state_dir)
    if version > VERSION:
        cause = f"the journal has format {version}, newer than this version's {VERSION}"
        raise Refusal(cause, "upgrade seisin-linux, or name another --state-dir", file=path)
    if changes and (application, version) != (APPLICATION_ID, VERSION):
        raise Refusal("this database is not a seisin-linux journal", _SET_ASIDE, file=path)
    return bool(changes) and version == VERSION


class Writable:
    """A connection for writing, and a read-only one that is opened before it and closed after it.

    The second judges the file without changing it. It also spares each launch a checkpoint with
    its two syncs, which SQLite makes when the last connection to close is one that can write.
    """

    def __init__(self, state_dir: str, live: int):
        create_once(database_path(state_dir), b"")
        self._guard = open_database(state_dir, "mode=ro")
        try:
            if not is_ready(self._guard, state_dir):
                self._create(state_dir, live)
            self.db = open_database(state_dir, "mode=rw")
            self.db.execute("PRAGMA synchronous = NORMAL")
            self.db.execute("PRAGMA wal_autocheckpoint = 4000")
        except BaseException:
            self._guard.close()
            raise

    def _create(self, state_dir: str, live: int) -> None:
        fcntl.flock(live, fcntl.LOCK_EX)
        remove_leftovers(state_dir)
        db = open_database(state_dir, "mode=rw")
        try:
            if not is_ready(db, state_dir):
                db.execute("PRAGMA synchronous = OFF")
                if db.execute("PRAGMA journal_mode").fetchone() != ("wal",):
                    # A rollback file left by a kill here would shut read-only connections out.
                    db.execute("PRAGMA journal_mode = MEMORY").fetchall()
                    db.execute("PRAGMA auto_vacuum = INCREMENTAL")
                    db.execute("PRAGMA journal_mode = WAL").fetchall()
                db.executescript(_TABLES)
            is_ready(self._guard, state_dir)
        finally:
            db.close()
            fcntl.flock(live, fcntl.LOCK_UN)

    def wait_at_most(self, seconds: float) -> None:
        self.db.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}").fetchall()

    def checkpoint(self) -> None:
        """Move the log into the database and sync it, if nobody is in the way."""
        try:
            self.wait_at_most(0)
            self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        except Error:
            return  # the rows are safe in the log

    def close(self) -> None:
        self.db.close()
        self._guard.close()

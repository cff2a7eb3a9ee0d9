"""The stored format, and how a connection to it is opened.

What many rows share stands once, in `contexts`. That keeps a row to eight values and two indexes
that only grow at their ends, so the cost of a write does not grow with the journal.
"""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from sqlite3 import Connection, Error, connect
from typing import Final

from ..base.errors import Refusal
from .faults.kinds import SET_ASIDE
from .folder import LiveFile, create_once, database_path, file_states, identity, remove_leftovers

VERSION = 1
APPLICATION_ID = 0x53454953  # "SEIS"
PATIENCE = 10.0  # seconds to wait for another process's lock

# Kinds of context whose rows are bookkeeping, not events. Their `other` holds a JSON object.
RUN: Final = "run"
PRUNE: Final = "prune"
BEHIND = "behind"  # the target of a run's row that counts the denials it has yet to journal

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


def open_database(state_dir: str, options: str, patience: float = PATIENCE) -> Connection:
    path = os.path.abspath(database_path(state_dir))
    for character in "%?#":
        path = path.replace(character, f"%{ord(character):02x}")
    uri = f"file://{path}?{options}"
    return connect(uri, timeout=patience, isolation_level=None, check_same_thread=False, uri=True)


@contextmanager
def snapshot(db: Connection) -> Iterator[None]:
    """Several queries that see one state, whatever is written or pruned meanwhile."""
    db.execute("BEGIN")
    try:
        yield
    finally:
        db.rollback()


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
        raise Refusal("this database is not a seisin-linux journal", SET_ASIDE, file=path)
    return bool(changes) and version == VERSION


class Writable:
    """A connection for writing, and a read-only one that is opened before it and closed after it.

    The second judges the file without changing it. It also spares each launch a checkpoint with
    its two syncs, which SQLite makes when the last connection to close is one that can write.
    """

    def __init__(self, state_dir: str, live: LiveFile, patience: float = PATIENCE):
        self._state_dir = state_dir
        if not identity(state_dir):
            live.announce(0)  # a new journal, and not a cut one
            create_once(database_path(state_dir), b"")
        self._guard = open_database(state_dir, "mode=ro", patience)
        try:
            if not is_ready(self._guard, state_dir):
                with live.creating(patience):
                    self._create(patience)
            self.db = open_database(state_dir, "mode=rw", patience)
            self.db.execute("PRAGMA synchronous = NORMAL")
            self.db.execute("PRAGMA wal_autocheckpoint = 4000")
        except BaseException:
            self._guard.close()
            raise
        self._files = file_states(state_dir)

    def _create(self, patience: float) -> None:
        remove_leftovers(self._state_dir)
        with closing(open_database(self._state_dir, "mode=rw", patience)) as db:
            if not is_ready(db, self._state_dir):
                db.execute("PRAGMA synchronous = OFF")
                if db.execute("PRAGMA journal_mode").fetchone() != ("wal",):
                    # A rollback file left by a kill here would shut read-only connections out.
                    db.execute("PRAGMA journal_mode = MEMORY").fetchall()
                    db.execute("PRAGMA auto_vacuum = INCREMENTAL")
                    db.execute("PRAGMA journal_mode = WAL").fetchall()
                db.executescript(_TABLES)
            is_ready(self._guard, self._state_dir)

    def is_stale(self) -> bool:
        """True if a file was removed, replaced or shortened, or the database was rewritten.

        SQLite would not notice: it would write to a file with no name, leave a hole in the log,
        or die of SIGBUS on the index. Another run's checkpoint looks the same, and then
        connecting anew does no harm.
        """
        files = file_states(self._state_dir)
        return files.database != self._files.database or not all(
            old and new and old.inode == new.inode and old.size <= new.size
            for old, new in zip(self._files, files, strict=True)
        )

    def note_files(self) -> None:
        """Call it after a commit, so that a later cut of what it added is seen."""
        if not self.is_stale():
            self._files = file_states(self._state_dir)

    def wait_at_most(self, seconds: float) -> None:
        self.db.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}").fetchall()

    def checkpoint(self) -> None:
        """Move the log into the database and sync it, if nobody is in the way. Never call it on
        a stale connection: pages of a removed log would overwrite newer ones."""
        try:
            self.wait_at_most(0)
            self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            self._files = file_states(self._state_dir)
        except Error:
            return  # the rows are safe in the log

    def close(self) -> None:
        self.db.close()
        self._guard.close()

"""What a failure of SQLite or of the file system means to the user."""

import errno
import os
import sqlite3

from ...base.errors import Refusal
from ...base.text import printable
from ..folder import database_path

SET_ASIDE = "move journal.db* out of the state folder; the next run starts a new journal"
_ACCESS = "check the state folder's owner and permissions, or name another with --state-dir"
# SQLite has no code of its own for a table that someone dropped, or for text that is not UTF-8.
_SIGNS_OF_DAMAGE = ("no such table", "no such column", "no such index", "Could not decode")


class BadRow(sqlite3.DatabaseError):
    """The file is sound SQLite, but holds something that no writer of ours stores."""


class Unavailable(Refusal):
    """Another process is in the way. Nothing is wrong once it lets go."""


class DiskFull(Refusal):
    def __init__(self, path: str):
        fix = "free some space, then `seisin-linux log prune --before 30d`"
        super().__init__("the journal's disk is full", fix, file=path)


def code_of(error: Exception) -> str:
    """SQLite's name for the error, such as SQLITE_BUSY; empty if SQLite did not raise it."""
    return getattr(error, "sqlite_errorname", None) or ""


def is_damage(error: Exception) -> bool:
    """True only if the error proves that the file is bad. People delete what we call damaged."""
    return (
        isinstance(error, BadRow)
        or code_of(error).startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
        or (isinstance(error, sqlite3.OperationalError) and str(error).startswith(_SIGNS_OF_DAMAGE))
    )


def refusal_for(error: Exception, state_dir: str) -> Refusal:
    if isinstance(error, Refusal):
        return error
    path, code = database_path(state_dir), code_of(error)
    if isinstance(error, BlockingIOError) or code.startswith(("SQLITE_BUSY", "SQLITE_PROTOCOL")):
        from .locks import describe_lock

        return Unavailable(*describe_lock(state_dir), file=path)
    if isinstance(error, OSError):
        return _of_system_error(error, state_dir)
    if is_damage(error):
        return Refusal(f"the journal is damaged ({printable(str(error))})", SET_ASIDE, file=path)
    if code in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"):
        return DiskFull(path)
    if code == "SQLITE_IOERR_SHORT_READ":
        cause = "journal.db-wal was removed or cut while another process has the journal open"
        return Unavailable(cause, "try again once that process has closed it", file=path)
    if code.startswith("SQLITE_IOERR"):
        fix = "check the disk and its free space"
        return Refusal("the journal's disk fails or is full", fix, file=path)
    if code.startswith("SQLITE_CANTOPEN"):
        return Refusal("cannot open the journal", f"{_ACCESS}; or raise `ulimit -n`", file=path)
    if code.startswith("SQLITE_READONLY"):
        return Refusal("cannot write the journal", _ACCESS, file=path)
    return Refusal(
        f"an unexpected error in seisin-linux ({type(error).__name__}: {printable(str(error))})",
        "keep the journal as it is, and report this with the output of `seisin-linux doctor`",
        file=path,
    )


def _of_system_error(error: OSError, state_dir: str) -> Refusal:
    path = database_path(state_dir)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DiskFull(path)
    if error.errno == errno.EACCES and (refusal := _foreign_folder(state_dir)):
        return refusal
    fix = "raise `ulimit -n`" if error.errno == errno.EMFILE else _ACCESS
    return Refusal(f"cannot use the journal: {error.strerror}", fix, file=path)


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

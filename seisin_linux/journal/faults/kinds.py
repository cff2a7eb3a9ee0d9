"""The kinds of fault that the journal tells apart."""

import sqlite3

from ...base.errors import Refusal

SET_ASIDE = "move journal.db* out of the state folder; the next run starts a new journal"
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

"""Opening the journal to read it: never creating it, and never trying to write inside a run."""

import _sqlite3
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from sqlite3 import Connection, Error, OperationalError

from ..base.variables import CONTROL_SOCKET, RUN_ID
from . import folder
from .schema import is_ready, open_database, refusal_for

_SET_SYSTEM_CALL = 18  # the index of xSetSystemCall in sqlite3_vfs, in words, on 64-bit machines


@contextmanager
def faults_refused(state_dir: str) -> Iterator[None]:
    try:
        yield
    except (Error, OSError) as error:
        raise refusal_for(error, state_dir) from None


@contextmanager
def reading(state_dir: str) -> Iterator[Connection | None]:
    """A read-only connection, or None where there is no journal yet."""
    with faults_refused(state_dir):
        db = open_reader(state_dir)
        with closing(db) if db else nullcontext():
            yield db


@contextmanager
def snapshot(db: Connection) -> Iterator[None]:
    """Several queries that see one state, whatever is written or pruned meanwhile."""
    db.execute("BEGIN")
    try:
        yield
    finally:
        db.rollback()


def is_inside_run() -> bool:
    return RUN_ID in os.environ or CONTROL_SOCKET in os.environ


def open_reader(state_dir: str) -> Connection | None:
    folder.refuse_planted(state_dir)
    path = folder.database_path(state_dir)
    if not folder.identity(state_dir) or not os.path.getsize(path):
        return None
    if is_inside_run():
        with _writes_held_back(os.path.realpath(path)):
            return _open_without_writing(state_dir)
    try:
        return _open(state_dir, "mode=ro")
    except OperationalError as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise
        return _open_without_writing(state_dir)  # a full disk, or a read-only copy


def _open_without_writing(state_dir: str) -> Connection | None:
    has_log = os.path.exists(folder.database_path(state_dir) + "-wal")
    return _open(state_dir, "mode=ro&readonly_shm=1" if has_log else "immutable=1")


def _open(state_dir: str, options: str) -> Connection | None:
    db = open_database(state_dir, options)
    try:
        if is_ready(db, state_dir):
            db.execute("PRAGMA temp_store = MEMORY")
            return db
    except BaseException:
        db.close()
        raise
    db.close()
    return None


@contextmanager
def _writes_held_back(path: str) -> Iterator[None]:
    """Even to read, SQLite first tries to open the log for writing, and as root to chown it.

    Inside a run each try would be a denial, so both calls are replaced, through SQLite's own
    xSetSystemCall, while the files are opened.
    """
    import ctypes
    from ctypes import CFUNCTYPE, c_char_p, c_int, c_uint, c_void_p

    find = getattr(ctypes.CDLL(getattr(_sqlite3, "__file__", None)), "sqlite3_vfs_find", None)
    if find is None:  # a Python that hides SQLite's symbols: reading works, with a denial
        yield
        return
    find.restype = ctypes.POINTER(c_void_p)
    vfs = find(None)
    replace = CFUNCTYPE(c_int, c_void_p, c_char_p, c_void_p)(vfs[_SET_SYSTEM_CALL])
    libc = ctypes.CDLL(None)

    def open_(name: bytes, flags: int, mode: int) -> int:
        if os.fsdecode(name).startswith(path):
            flags &= ~(os.O_RDWR | os.O_CREAT)
        return int(libc.open(name, flags, mode))

    calls = {
        b"open": CFUNCTYPE(c_int, c_char_p, c_int, c_int)(open_),
        b"fchown": CFUNCTYPE(c_int, c_int, c_uint, c_uint)(lambda *_: 0),
    }
    for name, call in calls.items():
        replace(vfs, name, call)
    try:
        yield
    finally:
        for name in calls:
            replace(vfs, name, None)

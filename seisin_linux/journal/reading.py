"""Opening the journal to read it: never creating it, and never trying to write inside a run."""

import ctypes
import errno
import os
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from sqlite3 import Connection, Error, OperationalError

from ..base.variables import CONTROL_SOCKET, RUN_ID
from ..linux import raw
from ..linux.syscalls import NR
from . import folder
from .faults.kinds import code_of
from .faults.refusals import refusal_for
from .schema import is_ready, open_database

_TRIES = 3  # the files may be removed or replaced while they are being opened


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


def is_inside_run() -> bool:
    return RUN_ID in os.environ or CONTROL_SOCKET in os.environ


def open_reader(state_dir: str) -> Connection | None:
    for _ in range(_TRIES - 1):
        before = folder.identity(state_dir)
        try:
            db = _try_to_open(state_dir)
        except (Error, OSError) as error:
            if code_of(error).startswith("SQLITE_BUSY"):
                raise
            continue
        if folder.identity(state_dir) == before:
            return db
        if db:
            db.close()
    return _try_to_open(state_dir)


def _try_to_open(state_dir: str) -> Connection | None:
    folder.refuse_planted(state_dir)
    if not folder.identity(state_dir) or not os.path.getsize(folder.database_path(state_dir)):
        return None
    if is_inside_run():
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1, initializer=_fail_writes_in_this_thread) as thread:
            return thread.submit(_open_without_writing, state_dir).result()
    try:
        return _open(state_dir, "mode=ro")
    except OperationalError as error:
        if code_of(error).startswith("SQLITE_BUSY"):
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


def _fail_writes_in_this_thread() -> None:
    """Make this thread's O_RDWR opens and fchown calls fail as on a read-only file system.

    Even to read, SQLite first tries to open the log for writing, and as root to chown it; no option
    turns that off. Inside a run each try would be recorded as a denial. A seccomp filter fails
    them before the sandbox sees them, SQLite falls back to reading, and the filter ends with the
    thread.
    """
    load, jump_if_equal, jump_if_set, give = 0x20, 0x15, 0x45, 0x06  # classic BPF
    number, second_argument, third_argument = 0, 24, 32  # offsets in struct seccomp_data
    allow, fail = 0x7FFF0000, 0x00050000 | errno.EROFS
    program = [  # each is an operation, how many to skip if true and if false, and an operand
        (load, 0, 0, number),
        (jump_if_equal, 7, 0, NR["fchown"]),
        (jump_if_equal, 0, 2, NR["openat"]),
        (load, 0, 0, third_argument),
        (jump_if_set, 4, 3, os.O_RDWR),
        (jump_if_equal, 0, 2, NR.get("open", NR["openat"])),
        (load, 0, 0, second_argument),
        (jump_if_set, 1, 0, os.O_RDWR),
        (give, 0, 0, allow),
        (give, 0, 0, fail),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    sock_fprog = struct.pack("HP", len(program), ctypes.addressof(code))
    with suppress(OSError):  # reading still works, at the cost of a denial
        raw.syscall("seccomp", 1, 0, sock_fprog)  # SECCOMP_SET_MODE_FILTER

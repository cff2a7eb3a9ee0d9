"""The journal's files in the state folder.

SQLite has three: the database, its log (`-wal`) and the log's index (`-shm`). Ours is
`journal.live`, by which writers tell other processes what they do: see `LiveFile`.
"""

import fcntl
import os
import stat
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ..base.errors import Refusal

DATABASE = "journal.db"
LIVE = "journal.live"
SPOOL = "journal.spool-"  # and a random suffix
CACHE = "journal.cache-"  # and what it holds
_FILES = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", f"{DATABASE}-journal", LIVE, ".gitignore")
_FLOCK = struct.Struct("hhqqi4x")
_KNOWN_END = struct.Struct("<qq")  # a row's number and its complement, to tell it from other bytes
_RESERVE = 128 * 1024

Identity = tuple[int, int]


class FileState(NamedTuple):
    inode: int
    size: int
    changed: int  # nanoseconds since the epoch


class FileStates(NamedTuple):
    """SQLite's files. One that does not exist is None."""

    database: FileState | None
    log: FileState | None
    log_index: FileState | None


def database_path(state_dir: str) -> str:
    return os.path.join(state_dir, DATABASE)


def identity(state_dir: str) -> Identity | None:
    """Which file the journal is now. It changes when someone removes or replaces it."""
    try:
        found = os.lstat(database_path(state_dir))
    except (FileNotFoundError, NotADirectoryError):
        return None
    return found.st_dev, found.st_ino


def file_states(state_dir: str) -> FileStates:
    path = database_path(state_dir)
    return FileStates(
        database=_state_of(path), log=_state_of(f"{path}-wal"), log_index=_state_of(f"{path}-shm")
    )


def _state_of(path: str) -> FileState | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return FileState(inode=found.st_ino, size=found.st_size, changed=found.st_mtime_ns)


def spool_paths(state_dir: str) -> list[str]:
    try:
        names = sorted(os.listdir(state_dir))
    except OSError:
        return []
    return [os.path.join(state_dir, name) for name in names if name.startswith(SPOOL)]


def refuse_planted(state_dir: str) -> None:
    """A checkout can bring its own state folder, with links that lead our writes elsewhere."""
    for name in _FILES:
        path = os.path.join(state_dir, name)
        try:
            mode = os.lstat(path).st_mode
        except FileNotFoundError:
            continue
        if not stat.S_ISREG(mode):
            what = "a symlink" if stat.S_ISLNK(mode) else "not a regular file"
            raise Refusal(
                f"this is {what}, which a state folder never holds", "remove it", file=path
            )


def prepare(state_dir: str) -> None:
    os.makedirs(state_dir, 0o700, exist_ok=True)
    refuse_planted(state_dir)
    create_once(os.path.join(state_dir, ".gitignore"), b"*\n")


def create_once(path: str, content: bytes) -> None:
    try:
        fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        return
    try:
        os.write(fd, content)
    except OSError:
        os.unlink(path)
        raise
    finally:
        os.close(fd)


def remove_leftovers(state_dir: str) -> None:
    """Remove the side files of a removed database. Another process may still have them open."""
    path = database_path(state_dir)
    for side in (f"{path}-wal", f"{path}-shm"):
        if os.path.exists(side) and not os.path.getsize(path):
            os.unlink(side)


class LiveFile:
    """`journal.live`, open for writing. It has four uses.

    - A run holds a lock on the byte with its start row's number, for as long as it lives.
    - A writer touches it after each commit, which wakes followers. SQLite's own writes come too
      early for that: a commit shows only once the index is updated, which inotify does not see.
    - It starts with the number of the last committed row. A journal that ends sooner was cut.
    - It takes up some disk space, which a run gives up for its last rows when the disk is full.
    """

    def __init__(self, state_dir: str):
        self._path = os.path.join(state_dir, LIVE)
        self._fd = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        self._held: int | None = None

    def is_stale(self) -> bool:
        """True if the file was removed or replaced."""
        found = _state_of(self._path)
        return not found or found.inode != os.fstat(self._fd).st_ino

    def hold(self, start_seq: int) -> None:
        """Mark a run as alive. The kernel drops the mark however the supervisor ends."""
        if start_seq != self._held:
            fcntl.fcntl(self._fd, fcntl.F_OFD_SETLK, _byte_lock(fcntl.F_RDLCK, start_seq))
            if self._held is not None:
                fcntl.fcntl(self._fd, fcntl.F_OFD_SETLK, _byte_lock(fcntl.F_UNLCK, self._held))
            self._held = start_seq

    def known_end(self) -> int:
        return _known_end(self._fd)

    def announce(self, last_seq: int) -> None:
        """Call it after a commit. The rows are safe by then, so a failure here is no fault."""
        with suppress(OSError):
            os.pwrite(self._fd, _KNOWN_END.pack(last_seq, ~last_seq), 0)
        with suppress(OSError):
            os.utime(self._fd)

    @contextmanager
    def creating(self, patience: float) -> Iterator[None]:
        """Only one process at a time makes the tables. Raises BlockingIOError after `patience`."""
        deadline = time.monotonic() + patience
        while True:
            try:
                fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
        try:
            yield
        finally:
            fcntl.flock(self._fd, fcntl.LOCK_UN)

    def keep_reserve(self) -> None:
        if os.fstat(self._fd).st_size < _RESERVE:
            os.posix_fallocate(self._fd, 0, _RESERVE)

    def spend_reserve(self) -> None:
        with suppress(OSError):  # the write that follows reports what is wrong
            os.ftruncate(self._fd, _KNOWN_END.size)

    def close(self) -> None:
        os.close(self._fd)


def is_held(state_dir: str, start_seq: int) -> bool:
    """True while the run that starts with this row is alive."""
    with suppress(FileNotFoundError), _open_live(state_dir) as fd:
        answer = fcntl.fcntl(fd, fcntl.F_OFD_GETLK, _byte_lock(fcntl.F_WRLCK, start_seq))
        return bool(_FLOCK.unpack(answer)[0] != fcntl.F_UNLCK)
    return False


def known_end(state_dir: str) -> int:
    """The number of a row that was once committed, or 0. Ask before reading the journal's end."""
    with suppress(OSError), _open_live(state_dir) as fd:
        return _known_end(fd)
    return 0


@contextmanager
def _open_live(state_dir: str) -> Iterator[int]:
    fd = os.open(os.path.join(state_dir, LIVE), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        yield fd
    finally:
        os.close(fd)


def _known_end(fd: int) -> int:
    stored = os.pread(fd, _KNOWN_END.size, 0).ljust(_KNOWN_END.size, b"\0")
    seq, complement = _KNOWN_END.unpack(stored)
    return int(seq) if seq == ~complement else 0


def _byte_lock(kind: int, offset: int) -> bytes:
    return _FLOCK.pack(kind, os.SEEK_SET, offset, 1, 0)

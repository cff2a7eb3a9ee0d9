"""The journal's files in the state folder, and the one that tells readers what writers do.

A writer holds a lock on one byte of `journal.live` for as long as its run lives, and touches the
file after each commit. SQLite's own writes come too early to wake a reader: a commit shows only
once the index in shared memory is updated, and inotify does not see that.
"""

import fcntl
import os
import stat
import struct

from ..base.errors import Refusal

DATABASE = "journal.db"
LIVE = "journal.live"
_FILES = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", f"{DATABASE}-journal", LIVE, ".gitignore")
_FLOCK = struct.Struct("hhqqi4x")
_RESERVE = 128 * 1024

Identity = tuple[int, int]


def database_path(state_dir: str) -> str:
    return os.path.join(state_dir, DATABASE)


def identity(state_dir: str) -> Identity | None:
    """Which file the journal is now. It changes when someone removes or replaces it."""
    try:
        found = os.lstat(database_path(state_dir))
    except (FileNotFoundError, NotADirectoryError):
        return None
    return found.st_dev, found.st_ino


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
    """The side files of a removed database, which another process may still have open."""
    path = database_path(state_dir)
    for side in (f"{path}-wal", f"{path}-shm"):
        if os.path.exists(side) and not os.path.getsize(path):
            os.unlink(side)


def open_live(state_dir: str) -> int:
    return os.open(os.path.join(state_dir, LIVE), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)


def hold(live: int, start_seq: int) -> None:
    """Mark a run as alive. The kernel drops the mark however the supervisor ends."""
    fcntl.fcntl(live, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, start_seq, 1, 0))


def is_held(state_dir: str, start_seq: int) -> bool:
    try:
        fd = os.open(os.path.join(state_dir, LIVE), os.O_RDONLY | os.O_NOFOLLOW)
    except FileNotFoundError:
        return False
    try:
        question = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, start_seq, 1, 0)
        held: int = _FLOCK.unpack(fcntl.fcntl(fd, fcntl.F_OFD_GETLK, question))[0]
    finally:
        os.close(fd)
    return held != fcntl.F_UNLCK


def keep_reserve(live: int) -> None:
    """Hold some disk space, to be given up for a run's last rows when the disk is full."""
    if os.fstat(live).st_size < _RESERVE:
        os.posix_fallocate(live, 0, _RESERVE)


def spend_reserve(live: int) -> None:
    os.ftruncate(live, 0)

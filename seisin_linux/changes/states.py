"""What a path holds at one moment, looked at without following any symlink."""

import ctypes
import os
import stat
import struct
from functools import cache
from io import BufferedReader
from typing import Any, NamedTuple

from ..linux import raw

LAYOUT = "iIQQQqq"  # struct state
_STATE = struct.Struct(LAYOUT)
_PATH_MAX = 4096
_OVERLAYFS_SUPER_MAGIC = 0x794C7630

Identity = tuple[int, int]


class State(NamedTuple):
    mode: int = 0  # with the type; 0 if nothing is there, and -1 if we may not look
    links: int = 0
    inode: int = 0
    birth: int = 0
    size: int = 0
    mtime: int = 0
    ctime: int = 0
    target: str = ""  # of a symlink

    @property
    def identity(self) -> Identity:
        return self.inode, self.birth

    @property
    def is_folder(self) -> bool:
        return self.mode & 0o170000 == stat.S_IFDIR

    @property
    def is_file(self) -> bool:
        return self.mode & 0o170000 == stat.S_IFREG

    @property
    def is_symlink(self) -> bool:
        return self.mode & 0o170000 == stat.S_IFLNK

    @property
    def is_leaf(self) -> bool:
        """Anything but a folder: it can have several names."""
        return self.mode > 0 and self.mode & 0o170000 != stat.S_IFDIR

    def looks_like(self, other: "State") -> bool:
        """By all but content. A file's times stand in for that; a new link changes only ctime."""
        if self.mode != other.mode or not self.is_file:
            return self.mode == other.mode and self.target == other.target
        return (self.inode, self.size, self.mtime) == (other.inode, other.size, other.mtime)


ABSENT, UNKNOWN = State(), State(mode=-1)


def state_from(row: list[Any]) -> State:
    """One that was saved as JSON. Packing is the quickest test of its numbers."""
    state = State._make(row)
    try:
        _STATE.pack(*state[:-1])
    except struct.error:
        raise ValueError(row) from None
    if type(state.target) is not str:
        raise ValueError(row)
    return state


def is_path(path: str) -> bool:
    """Does it stay below the root, as all paths in a record do?"""
    return b"\0" not in os.fsencode(path) and "/../" not in f"/{path}/"


def checked_path(path: str) -> str:
    if not is_path(path):
        raise ValueError(path)
    return path


@cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(f"{os.path.dirname(__file__)}/keep.{os.uname().machine}.so")


def is_overlay(root: str) -> bool:
    """There a file is copied up when it is first changed, and keeps only its number."""
    statfs = (ctypes.c_long * 16)()
    return raw.libc.statfs(os.fsencode(root), statfs) == 0 and statfs[0] == _OVERLAYFS_SUPER_MAGIC


class Disk:
    """A repository's files, by their paths from its root. One thread may use it."""

    def __init__(self, root: str):
        self.root, self._inside = root, os.fsencode(f"{root}/")
        self._state = ctypes.create_string_buffer(_STATE.size)
        self._target = ctypes.create_string_buffer(_PATH_MAX)
        self._look, self._by_device = library().keep_look, is_overlay(root)

    def look(self, path: str) -> State:
        folder, _, name = (self._inside + os.fsencode(path)).rpartition(b"/")
        size = self._look(folder, name, self._by_device, self._state, self._target)
        facts = _STATE.unpack(self._state)
        if not facts[0]:
            return ABSENT
        return State._make((*facts, os.fsdecode(self._target.raw[:size]) if size else ""))

    def open(self, path: str, flags: int) -> int:
        """It never waits, and fails with ELOOP at a symlink anywhere in the path."""
        flags |= 0 if flags & os.O_PATH else os.O_NONBLOCK | os.O_NOCTTY
        return raw.openat2(raw.AT_FDCWD, f"{self.root}/{path}", flags, raw.RESOLVE_NO_SYMLINKS)

    def read(self, path: str, state: State) -> BufferedReader:
        """The very file that `state` describes, or an OSError."""
        fd = self.open(path, os.O_RDONLY)
        if os.fstat(fd).st_ino != state.inode:
            os.close(fd)
            raise FileNotFoundError(0, "it has just been replaced")
        return open(fd, "rb")

"""Asks the file system what a record leaves open: where links lead, and what was there."""

import ctypes
import os
import struct

from ..linux.raw import AT_FDCWD, AT_SYMLINK_NOFOLLOW, MAX_LINKS

_STATX_BTIME = 0x800
_STAMP_LAG_MS = 50  # files are stamped by a coarse clock


class TypedPaths:
    """Remembers folders, so make one for each batch: links may change between batches."""

    def __init__(self) -> None:
        self._folders: dict[tuple[str, str, int], str] = {}

    def real(self, base: str, typed: str, pid: int, follow: bool) -> str:
        """`typed` as process `pid` meant it from the real folder `base`, where "" is the root."""
        folder, _, name = typed.rstrip("/").rpartition("/")
        key = (base, folder, pid)
        parent = self._folders.get(key)
        if parent is None:
            parent = self._folders[key] = _walk(base, folder, pid)
        if name in ("", ".", "..") or (follow and _link_at(f"{parent}/{name}")):
            return _walk(parent, name, pid) or "/"
        return f"{parent}/{name}"


def _walk(path: str, typed: str, pid: int) -> str:
    """As os.path.realpath, but /proc/self is the denied process's and not ours."""
    waiting = typed.split("/")[::-1]
    links = 0
    while waiting:
        name = waiting.pop()
        if name == "..":
            path = path.rpartition("/")[0]
        elif path == "/proc" and name in ("self", "thread-self"):
            path = f"/proc/{pid}"
        elif name not in ("", "."):
            target = _link_at(f"{path}/{name}") if links < MAX_LINKS else None
            if target is None:
                path = f"{path}/{name}"
                continue
            links += 1
            waiting += target.split("/")[::-1]
            if target.startswith("/"):
                path = ""
    return path


def _link_at(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def was_there(path: str, at: int) -> bool:
    """Whether a file that an open was not allowed to create existed at that time (epoch ms).

    For a name that is not in its cache, the kernel asks Landlock for the right to create before it
    looks, and forgets the answer if the file exists. That is no denial; a real one follows it.
    """
    if path.startswith("/proc/"):  # as behind /dev/stderr; nothing can be created there
        return True
    if not os.access(path, os.F_OK, follow_symlinks=False):
        return False
    statx = ctypes.create_string_buffer(256)
    ctypes.CDLL(None).statx(AT_FDCWD, os.fsencode(path), AT_SYMLINK_NOFOLLOW, _STATX_BTIME, statx)
    seconds, nanoseconds = struct.unpack_from("=qI", statx, 80)  # stx_btime; 0 where unknown
    return bool(seconds * 1000 + nanoseconds // 1_000_000 < at - _STAMP_LAG_MS)


def is_unnamed(path: str) -> bool:
    """Whether a /proc link led to a pipe or a socket, which Landlock never denies."""
    return path.startswith("/proc/") and path.endswith("]") and "/fd/" in path


def on_two_file_systems(source: str, destination: str) -> bool:
    try:
        first, second = (os.stat(os.path.dirname(p)).st_dev for p in (source, destination))
    except OSError:
        return False
    return first != second

"""Sleeping until the journal changes, by inotify. The state folder need not exist yet."""

import ctypes
import os
import select
import struct
from collections.abc import Iterator

from ..base.errors import Refusal
from .folder import DATABASE, LIVE

IN_ATTRIB, IN_CLOSE_WRITE, IN_MOVED_TO, IN_CREATE = 0x4, 0x8, 0x80, 0x100
IN_DELETE_SELF, IN_MOVE_SELF = 0x400, 0x800
_ARRIVAL = IN_CREATE | IN_MOVED_TO | IN_DELETE_SELF | IN_MOVE_SELF
_SIDE_FILE = f"{DATABASE}-"
_EVENT = struct.Struct("iIII")
_libc = ctypes.CDLL(None, use_errno=True)


class Watcher:
    """Make one before reading the journal. Whatever is committed after that wakes `wait`."""

    def __init__(self, state_dir: str):
        self._state_dir = os.path.abspath(state_dir)
        self._fd: int = _libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK)
        if self._fd < 0:
            raise self._refusal()
        self._watch()

    def fileno(self) -> int:
        return self._fd

    def close(self) -> None:
        os.close(self._fd)

    def wait(self, seconds: float | None = None) -> bool:
        """Returns True if a writer let go of the journal, as it does when it ends or is killed."""
        poll = select.poll()
        poll.register(self._fd, select.POLLIN)
        while poll.poll(None if seconds is None else seconds * 1000):
            # Readers touch SQLite's side files too, and must not keep each other awake.
            news = [(name, mask) for name, mask in self._read() if not name.startswith(_SIDE_FILE)]
            if news:
                self._watch()
                return any(name == LIVE and mask & IN_CLOSE_WRITE for name, mask in news)
        return False

    def _read(self) -> Iterator[tuple[str, int]]:
        data, at = os.read(self._fd, 65536), 0
        while at < len(data):
            _, mask, _, size = _EVENT.unpack_from(data, at)
            at += _EVENT.size + size
            yield os.fsdecode(data[at - size : at].rstrip(b"\0")), mask

    def _watch(self) -> None:
        """Watch each folder from the root down, so that none can be made unseen in between."""
        path = "/"
        for name in self._state_dir.split("/")[1:]:
            below = os.path.join(path, name)
            # Always watch the parent: a removed folder sends no event while a file in it is open.
            if below == self._state_dir or not os.path.isdir(below):
                self._add(path, _ARRIVAL)
            path = below
        self._add(path, _ARRIVAL | IN_ATTRIB | IN_CLOSE_WRITE)

    def _add(self, path: str, mask: int) -> None:
        if _libc.inotify_add_watch(self._fd, os.fsencode(path), mask) >= 0:
            return
        refusal = self._refusal()
        if (
            os.access(path, os.R_OK)
            and _libc.inotify_add_watch(self._fd, os.fsencode(path), mask) < 0
        ):
            raise refusal

    def _refusal(self) -> Refusal:
        return Refusal(
            f"cannot watch the state folder: {os.strerror(ctypes.get_errno())}",
            "raise fs.inotify.max_user_instances and fs.inotify.max_user_watches",
            file=self._state_dir,
        )

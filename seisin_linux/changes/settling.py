"""Noting, while a run lasts, how it has left each file that it touched.

The broker hears when a file is opened, and not when it is written or closed. So shortly after a
touch this thread looks at each file that no process of the run still has open for writing. Whatever
changes it after that look, with no new note, is somebody else.
"""

import json
import os
import re
import stat
import threading
from contextlib import suppress

from ..linux.processes import descendants
from .contents import Content, NewContents
from .hook import MAX_NOTES, KeepingHook
from .notes import MISSED, read_notes
from .states import Disk, State
from .store import Record

PAUSE = 0.5  # seconds, for the calls that were noted to take effect
_SHARED_MAPPING = rb"(?m)^\S+ ...s \S+ \S+ (\d+)"


class Settler(threading.Thread):
    """It sleeps while the run writes nothing."""

    def __init__(self, record: Record, hook: KeepingHook, reaper: int, room: int):
        super().__init__(daemon=True)
        self._record, self._hook, self._reaper, self._room = record, hook, reaper, room
        self._stopped = threading.Event()
        self._pending: set[str] = set()
        self._copied: set[str] = set()
        self._read = MISSED.size

    def run(self) -> None:
        disk = Disk(self._record.header.root)
        contents = None
        # On a full disk the run's end is still noted, only without these looks.
        with suppress(OSError):
            while os.eventfd_read(self._hook.wake) and not self._stopped.is_set():
                self._hook.next_round()
                for note in read_notes(self._record, self._read):
                    self._pending.add(note.path)
                    self._read = note.end
                with self._hook.moving:
                    pass  # a folder's rename takes effect only after its last note
                if self._stopped.wait(PAUSE):
                    break
                contents = contents or NewContents(self._record, disk, self._room)
                if self._write(self._look(disk, contents)) > MAX_NOTES:
                    break

    def stop(self) -> None:
        self._stopped.set()
        os.eventfd_write(self._hook.wake, 1)
        self.join()

    def _look(self, disk: Disk, contents: NewContents) -> list[tuple[str, State, Content | None]]:
        busy = _open_for_writing(self._reaper) if self._pending else set()
        rows = []
        for path in sorted(self._pending):
            if self._stopped.is_set():
                break
            state = disk.look(path)
            if state.is_file and state.inode in busy:
                continue
            self._pending.remove(path)
            # One copy spares the run's end most of its work. A later version waits for the end.
            content = None if path in self._copied else contents.keep(path, state)
            if content:
                self._copied.add(path)
            rows.append((path, state, content))
        return rows

    def _write(self, rows: list[tuple[str, State, Content | None]]) -> int:
        until = os.path.getsize(self._record.file("notes"))
        line = json.dumps([self._read, until, rows, self._hook.generated()], separators=(",", ":"))
        fd = os.open(self._record.file("settled"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with open(fd, "a") as file:
            file.write(f"{line}\n")
            return file.tell()


def _open_for_writing(reaper: int) -> set[int]:
    """The inodes that the run can write with no further call: by a descriptor, or a mapping."""
    inodes: set[int] = set()
    for process in descendants(reaper):
        folder = f"/proc/{process.pid}"
        with suppress(OSError):
            for name in os.listdir(f"{folder}/fd"):
                with suppress(OSError):
                    if os.lstat(f"{folder}/fd/{name}").st_mode & stat.S_IWUSR:
                        inodes.add(os.stat(f"{folder}/fd/{name}").st_ino)
            with open(f"{folder}/maps", "rb") as maps:
                inodes.update(map(int, re.findall(_SHARED_MAPPING, maps.read())))
    return inodes

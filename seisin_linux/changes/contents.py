"""The bytes that a record holds: files as they were before the run, and as it left them."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from .states import Disk, State
from .store import MIB, Record

LARGEST_NEW = 4 * MIB
ROOM_FOR_NEW = 64 * MIB
_FILE = re.compile(r"old|new|removed/[0-9]+")

Chunks = Iterator[bytes]  # each but the last has MIB bytes


class Content(NamedTuple):
    file: str  # in the record's folder
    offset: int
    size: int

    @property
    def is_linked(self) -> bool:
        return self.file.startswith("removed/")


def content_from(row: list[Any] | None) -> Content | None:
    """One that was saved as JSON."""
    if row is None:
        return None
    file, offset, size = row
    if not (_FILE.fullmatch(file) and is_count(offset) and is_count(size)):
        raise ValueError(row)
    return Content(file, offset, size)


def is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 1 << 47


def stored(record: Record, content: Content) -> Chunks:
    path = record.file(content.file)
    if content.is_linked and not os.access(path, os.R_OK):
        os.chmod(path, 0o400)  # it is the removed file itself, with the mode that it had
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW)) as file:
        file.seek(content.offset)
        for left in range(content.size, 0, -MIB):
            chunk = file.read(min(left, MIB))
            if len(chunk) < min(left, MIB):
                raise OSError(0, "its copy in the store is cut short")
            yield chunk


def is_whole(record: Record, content: Content) -> bool:
    """A power cut can lose the end of what was written just before it."""
    try:
        return os.lstat(record.file(content.file)).st_size >= content.offset + content.size
    except OSError:
        return False


def on_disk(disk: Disk, path: str, state: State) -> Chunks:
    with disk.read(path, state) as file:
        while chunk := file.read(MIB):
            yield chunk


def are_equal(one: Chunks, other: Chunks) -> bool:
    """What cannot be read equals nothing."""
    try:
        return all(a == b for a, b in zip_longest(one, other))
    except OSError:
        return False


def begins(start: Chunks, whole: Chunks) -> bool:
    try:
        return all(next(whole, b"").startswith(chunk) for chunk in start)
    except OSError:
        return False


def write_all(fd: int, chunks: Iterable[bytes]) -> None:
    with open(fd, "wb", closefd=False) as file:
        file.writelines(chunks)


class NewContents:
    """Copies of files as the run left them. With these a patch outlasts later edits, and a file
    that was only saved anew does not count as changed since. Without one, its times decide."""

    def __init__(self, record: Record, disk: Disk, room: int):
        self._disk, self._room = disk, min(room, ROOM_FOR_NEW)
        self._fd = os.open(record.file("new"), os.O_WRONLY | os.O_CREAT, 0o600)
        self._size = os.fstat(self._fd).st_size

    def keep(self, path: str, state: State) -> Content | None:
        if not state.is_file or state.size > min(LARGEST_NEW, self._room):
            return None
        try:
            fd = self._disk.open(path, os.O_RDONLY)
            try:
                data, after = os.read(fd, state.size), os.fstat(fd)
            finally:
                os.close(fd)
            if (after.st_ino, after.st_ctime_ns) != (state.inode, state.ctime):
                return None
            if os.pwrite(self._fd, data, self._size) != state.size:
                return None
        except OSError:
            return None
        self._room -= state.size
        self._size += state.size
        return Content("new", self._size - state.size, state.size)

    def close(self) -> None:
        os.close(self._fd)

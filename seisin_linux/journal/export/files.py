"""Writing an export to a file, so that a failure costs nothing that was there."""

import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO

from ..event import Event
from .bookmark import Bookmark

Encode = Callable[[Sequence[Event]], bytes]


def is_plain(path: str) -> bool:
    """A regular file, or none yet: not a pipe, a device or a link such as /dev/stdout."""
    return not os.path.lexists(path) or stat.S_ISREG(os.lstat(path).st_mode)


@contextmanager
def replacing(path: str | None) -> Iterator[BinaryIO]:
    """The file takes its name only once it is whole. None is standard output."""
    if path is None:
        yield sys.stdout.buffer
    elif not is_plain(path):
        with open(path, "wb") as file:
            yield file
    else:
        partial = os.path.join(os.path.dirname(path), f".seisin-export-{os.urandom(4).hex()}")
        try:
            with open(partial, "xb") as file:
                with suppress(FileNotFoundError):
                    os.fchmod(file.fileno(), stat.S_IMODE(os.stat(path).st_mode))
                yield file
            os.replace(partial, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(partial)


class Stream:
    rejected = 0

    def __init__(self, file: BinaryIO, header: bytes, encode: Encode):
        self._file = file
        self._encode = encode
        file.write(header)
        file.flush()

    def send(self, events: Sequence[Event]) -> None:
        self._file.write(self._encode(events))
        self._file.flush()


class GrowingFile:
    """Adds to a file for `export -f`. It is opened for each batch, so it can be rotated."""

    rejected = 0

    def __init__(self, path: str, header: bytes, encode: Encode, bookmark: Bookmark):
        self._path = path
        self._header = header
        self._encode = encode
        self._bookmark = bookmark
        self._undo_unfinished_batch()
        self.send(())

    def send(self, events: Sequence[Event]) -> None:
        with open(self._path, "ab") as file:
            found = os.fstat(file.fileno())
            data = (b"" if found.st_size else self._header) + self._encode(events)
            span = (found.st_ino, found.st_size, found.st_size + len(data))
            self._bookmark.save(self._bookmark.place._replace(writing=span))
            file.write(data)

    def _undo_unfinished_batch(self) -> None:
        """It is about to be written again. Bytes that are not ours are never cut."""
        if len(self._bookmark.place.writing) == 3 and os.path.isfile(self._path):
            inode, before, after = self._bookmark.place.writing
            found = os.stat(self._path)
            if found.st_ino == inode and before < found.st_size <= after:
                os.truncate(self._path, before)

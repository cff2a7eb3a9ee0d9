"""What a run must not leave behind. The list is a file, so that it outlasts a killed supervisor."""

import fcntl
import os
import stat
import struct
from contextlib import suppress

from ..base.removal import remove_tree
from ..linux import raw

_HANDLE = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_WHOLE = "*"  # in place of a former path, which is absolute


class Leftovers:
    def __init__(self, listing: str):
        self._list = os.open(listing, os.O_WRONLY | os.O_CREAT, 0o600)
        self._held: list[int] = []

    def make_for_run(self, folder: str, keep: bool) -> None:
        """Make a folder and those above it. Unless kept, they go at the end if they are empty."""
        if os.path.lexists(folder):
            return
        above, name = os.path.split(folder)
        self.make_for_run(above, keep)
        with suppress(OSError):  # what cannot be made gets no rule
            parent = raw.open_real(above)
            try:
                os.mkdir(name, dir_fd=parent)
                if not keep:
                    self.leave(folder, os.lstat(name, dir_fd=parent))
            finally:
                os.close(parent)

    def hold(self, folder: str) -> None:
        """Keep another run's end from removing an empty folder that this run has a rule on."""
        with suppress(OSError):
            if len(self._held) < 64:
                self._held.append(os.open(folder, _HANDLE))
                fcntl.fcntl(self._held[-1], fcntl.F_OFD_SETLK, _whole_file(fcntl.F_RDLCK))

    def release(self) -> None:
        while self._held:
            os.close(self._held.pop())

    def leave(
        self, path: str, info: os.stat_result | None, former: str = "", *, whole: bool = False
    ) -> None:
        """Note something to remove at the end, or to move back to `former` if that is missing.
        A folder is removed only if it is empty, unless `whole`.
        With no `info`, take the note back: whatever gets that name next is not the run's."""
        identity = f"{info.st_dev}:{info.st_ino}" if info else ""
        entry = f"{path}\0{identity}\0{_WHOLE if whole else former}\0"
        with suppress(OSError):
            os.write(self._list, os.fsencode(entry))


def take_back_all(listing: str) -> None:
    with suppress(OSError):
        with open(listing, "rb") as file:
            fields = os.fsdecode(file.read()).split("\0")
        latest = {fields[at]: fields[at : at + 3] for at in range(0, len(fields) - 3, 3)}
        for entry in reversed(latest.values()):
            with suppress(OSError):
                _take_back(*entry)


def _take_back(path: str, identity: str, former: str) -> None:
    info = os.lstat(path)
    if f"{info.st_dev}:{info.st_ino}" != identity:
        return
    if former == _WHOLE:
        above = raw.open_real(os.path.dirname(path))
        remove_tree(os.path.basename(path), above)
        os.close(above)
    elif stat.S_ISDIR(info.st_mode):
        if not _is_held(path):
            os.rmdir(path)
    elif former and not os.path.lexists(former):
        os.rename(path, former)  # an editor died between moving the file away and writing it anew
    else:
        os.unlink(path)


def _is_held(folder: str) -> bool:
    fd = os.open(folder, _HANDLE)
    try:
        found = fcntl.fcntl(fd, fcntl.F_OFD_GETLK, _whole_file(fcntl.F_WRLCK))
        return bool(struct.unpack_from("h", found)[0] != fcntl.F_UNLCK)
    finally:
        os.close(fd)


def _whole_file(kind: int) -> bytes:
    return struct.pack("hhqqi4x", kind, os.SEEK_SET, 0, 0, 0)

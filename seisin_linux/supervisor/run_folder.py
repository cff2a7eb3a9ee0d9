"""A run's private folder, and the list of what the run must not leave behind."""

import fcntl
import os
import stat
import struct
import sys
import time
from contextlib import suppress

from ..policy.errors import Refusal
from ..policy.site import runtime_dir
from ..policy.text import printable
from ..sandbox import raw
from ..sandbox.removal import remove_tree

_STALE_AFTER = 60  # seconds; a younger folder may just not be locked yet
_HANDLE = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class RunFolder:
    """It stays locked while the supervisor or the keeper lives."""

    def __init__(self) -> None:
        top = runtime_dir()
        try:
            _make_private(top)
            _sweep(top)
            self.path = f"{top}/{os.urandom(6).hex()}"
            os.mkdir(self.path, 0o700)
            self.lock = os.open(self.path, _HANDLE)
            fcntl.flock(self.lock, fcntl.LOCK_EX)
            os.mkdir(f"{self.path}/tmp", 0o700)
            os.mkdir(f"{self.path}/bin", 0o700)
            self._list = os.open(f"{self.path}/leftovers", os.O_WRONLY | os.O_CREAT, 0o600)
        except OSError as error:
            cause = f"cannot make the run's folder in {printable(top)}: {error.strerror}"
            raise Refusal(cause, "set SEISIN_RUNTIME_DIR to a folder of your own") from None
        self.desk = f"{self.path}/desk"
        self._held: list[int] = []

    def write_command(self, variables: dict[str, str]) -> None:
        """`seisin-linux`, as the run calls it. It skips `site`, as hooks are called often."""
        package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
        # Under read = "territory" a checkout cannot be listed, so the package is loaded by path.
        checkout = None if package.endswith("-packages/seisin_linux") else os.path.dirname(package)
        search = [p for p in sys.path[0 if sys.flags.safe_path else 1 :] if p != checkout]
        source = (
            f"import sys;sys.path[:]={search!a};"
            "from _frozen_importlib_external import spec_from_file_location as spec;"
            "from _frozen_importlib import _load;"
            f"_load(spec('seisin_linux',{package + '/__init__.py'!a}));"
            "from seisin_linux.cli.main import main;main()"
        )
        settings = " ".join(f"{name}={_quoted(value)}" for name, value in variables.items())
        script = (
            f'#!/bin/sh\n{settings} exec {_quoted(sys.executable)} -ISBc {_quoted(source)} "$@"\n'
        )
        fd = os.open(f"{self.path}/bin/seisin-linux", os.O_WRONLY | os.O_CREAT, 0o700)
        with open(fd, "wb") as file:
            file.write(os.fsencode(script))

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

    def leave(self, path: str, info: os.stat_result | None, former: str = "") -> None:
        """Note something to remove at the end, or to move back to `former` if that is missing.
        With no `info`, take the note back: whatever gets that name next is not the run's."""
        identity = f"{info.st_dev}:{info.st_ino}" if info else ""
        entry = f"{path}\0{identity}\0{former}\0"
        with suppress(OSError):
            os.write(self._list, os.fsencode(entry))

    def clean(self) -> None:
        self.release()
        clean_up(self.path)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def _whole_file(kind: int) -> bytes:
    return struct.pack("hhqqi4x", kind, os.SEEK_SET, 0, 0, 0)


def _make_private(folder: str) -> None:
    os.makedirs(folder, 0o700, exist_ok=True)
    info = os.lstat(folder)
    if info.st_uid != os.geteuid() or info.st_mode & 0o077:
        cause = f"{printable(folder)}, which holds the keys of runs, is not yours alone"
        raise Refusal(cause, "chmod 700 it, or set SEISIN_RUNTIME_DIR to a folder of your own")


def _sweep(top: str) -> None:
    """Clean up after runs whose supervisor and keeper were both killed."""
    for name in os.listdir(top):
        with suppress(OSError):
            if time.time() - os.lstat(f"{top}/{name}/leftovers").st_mtime > _STALE_AFTER:
                lock = os.open(f"{top}/{name}", _HANDLE)
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    clean_up(f"{top}/{name}")
                finally:
                    os.close(lock)


def clean_up(folder: str) -> None:
    with suppress(OSError):
        with open(f"{folder}/leftovers", "rb") as file:
            fields = os.fsdecode(file.read()).split("\0")
        latest = {fields[at]: fields[at : at + 3] for at in range(0, len(fields) - 3, 3)}
        for entry in reversed(latest.values()):
            with suppress(OSError):
                _take_back(*entry)
    with suppress(OSError):
        top = os.open(os.path.dirname(folder), os.O_PATH)
        remove_tree(os.path.basename(folder), top)
        os.close(top)


def _take_back(path: str, identity: str, former: str) -> None:
    info = os.lstat(path)
    if f"{info.st_dev}:{info.st_ino}" != identity:
        return
    if stat.S_ISDIR(info.st_mode):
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

"""A run's private folder: its TMPDIR, its socket and its own `seisin-linux`."""

import fcntl
import os
from collections.abc import Callable
from contextlib import suppress

from ..base.errors import Refusal
from ..base.installation import python_command
from ..base.removal import remove_tree
from ..base.text import printable
from ..policy.rules.context import runtime_dir
from .leftovers import Leftovers, take_back_all
from .strays import end_marked, mark_for

_HANDLE = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class RunFolder:
    """It stays locked while the supervisor or the reaper lives."""

    def __init__(self) -> None:
        top = runtime_dir()
        try:
            make_private(top)
            self.strays = _sweep(top)  # processes of dead runs that were ended just now
            self.path = f"{top}/{os.urandom(6).hex()}"
            os.mkdir(self.path, 0o700)
            self.lock = os.open(self.path, _HANDLE)
            fcntl.flock(self.lock, fcntl.LOCK_EX)
            os.mkdir(f"{self.path}/tmp", 0o700)
            os.mkdir(f"{self.path}/bin", 0o700)
            self.leftovers = Leftovers(f"{self.path}/leftovers")
        except OSError as error:
            cause = f"cannot make the run's folder in {printable(top)}: {error.strerror}"
            raise Refusal(cause, "set SEISIN_RUNTIME_DIR to a folder of your own") from None
        self.control = f"{self.path}/control"
        # The reaper calls it if the supervisor dies first, once the run's processes have ended.
        self.last_act: Callable[[], None] = lambda: None

    def write_command(self, variables: dict[str, str]) -> None:
        """`seisin-linux`, as the run calls it."""
        command = python_command("from seisin_linux.cli.main import main;main()")
        settings = " ".join(f"{name}={_quoted(value)}" for name, value in variables.items())
        script = f'#!/bin/sh\n{settings} exec {" ".join(map(_quoted, command))} "$@"\n'
        fd = os.open(f"{self.path}/bin/seisin-linux", os.O_WRONLY | os.O_CREAT, 0o700)
        with open(fd, "wb") as file:
            file.write(os.fsencode(script))

    def take_back(self) -> None:
        """Remove what the run must not leave behind. It may be done more than once."""
        self.leftovers.release()
        take_back_all(f"{self.path}/leftovers")

    def clean(self) -> None:
        self.leftovers.release()
        clean_up(self.path)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def make_private(folder: str) -> None:
    os.makedirs(folder, 0o700, exist_ok=True)
    info = os.lstat(folder)
    if info.st_uid != os.geteuid() or info.st_mode & 0o077:
        cause = f"{printable(folder)}, which holds the keys of runs, is not yours alone"
        raise Refusal(cause, "chmod 700 it, or set SEISIN_RUNTIME_DIR to a folder of your own")


def _sweep(top: str) -> int:
    """Clean up after runs whose supervisor and reaper were both killed. Returns how many of their
    processes were still alive."""
    ended = 0
    for name in os.listdir(top):
        folder = f"{top}/{name}"
        if not os.path.exists(f"{folder}/leftovers"):  # a run makes it once it holds the lock
            continue
        with suppress(OSError):
            lock = os.open(folder, _HANDLE)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                with suppress(ValueError):  # not a name of ours, so no process has its mark
                    ended += end_marked(mark_for(folder))
                clean_up(folder)
            finally:
                os.close(lock)
    return ended


def clean_up(folder: str) -> None:
    take_back_all(f"{folder}/leftovers")
    with suppress(OSError):
        top = os.open(os.path.dirname(folder), os.O_PATH)
        remove_tree(os.path.basename(folder), top)
        os.close(top)

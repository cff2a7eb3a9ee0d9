"""The folder that holds the copies. It is removed however its user ends.

A watcher waits on a pipe, which closes when we die. It then ends the run and removes the folder.
If it dies with us, as at a power cut, the next check sweeps the folder up.
"""

import contextlib
import fcntl
import glob
import os
import select
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time

from ..base.installation import PACKAGE
from ..linux import raw

_PREFIX = "seisin-compensation-"
# Each line is the id of a run's process, or empty between runs. Python starts only if needed.
_WATCH = 'pid=; while read -r line; do pid=$line; done; exec "$@" $pid'
_SECONDS_TO_END = 10
_SECONDS_TO_LOCK = 60  # a younger folder may be about to be locked


class Workspace:
    def __init__(self, place: str):
        _sweep(place)
        self.folder = tempfile.mkdtemp(prefix=_PREFIX, dir=place)
        self._lock = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCH, "sh", sys.executable, "-BP", "-m", __name__, self.folder],
            cwd="/",
            env={"PYTHONPATH": os.path.dirname(PACKAGE)},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def in_use_by(self, process: int | None) -> None:
        assert self._watcher.stdin
        with contextlib.suppress(BrokenPipeError):
            self._watcher.stdin.write(f"{process or ''}\n".encode())

    def close(self) -> None:
        remove(self.folder)
        with self._watcher:
            self._watcher.kill()
        os.close(self._lock)


def remove(folder: str) -> None:
    """Tests may leave folders that their owner can neither list nor empty."""
    shutil.rmtree(folder, ignore_errors=True)
    pending = [folder]
    while pending:
        with contextlib.suppress(OSError):
            if stat.S_ISDIR(os.lstat(path := pending.pop()).st_mode):
                os.chmod(path, 0o700)
                pending += [entry.path for entry in os.scandir(path)]
    shutil.rmtree(folder, ignore_errors=True)


def _sweep(place: str) -> None:
    for folder in glob.glob(f"{glob.escape(place)}/{_PREFIX}*"):
        with contextlib.suppress(OSError):
            lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                facts = os.fstat(lock)
                if facts.st_uid == os.geteuid() and time.time() - facts.st_mtime > _SECONDS_TO_LOCK:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove(folder)
            finally:
                os.close(lock)


def _clean_up(folder: str, pid: str | None = None) -> None:
    if pid:
        with contextlib.suppress(OSError):
            process = raw.pidfd_open(int(pid))
            # The id may have gone to another process by now.
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                is_ours = os.fsencode(f"\0{folder}/") in file.read()
            if is_ours:
                raw.syscall("pidfd_send_signal", process, int(signal.SIGTERM), 0, 0)
                select.select([process], [], [], _SECONDS_TO_END)
    remove(folder)


if __name__ == "__main__":
    _clean_up(*sys.argv[1:])

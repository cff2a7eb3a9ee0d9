"""Carry a run's output through the redactor, where it does not go to a terminal."""

import os
import select
import threading
from collections.abc import Sequence

from ...sandbox.keys.redact import MIN_LENGTH, Redactor
from . import stderr

_CHUNK = 1 << 16
_PAUSE_MS = 200
_MAX_PIPE = 1 << 20  # the most that an unprivileged process can make a pipe hold


class Redaction:
    """Make it before the fork. The child puts each of `child_fds` in its number's place."""

    def __init__(self, secrets: Sequence[bytes]):
        self.child_fds: dict[int, int] = {}
        self._secrets = secrets
        self._sources: dict[int, int] = {}
        self._threads: list[threading.Thread] = []
        if any(len(secret) >= MIN_LENGTH for secret in secrets):
            for fd in filter(_is_piped, (1, 2)):
                self._add(fd)
        self._ending = os.eventfd(0)

    def _add(self, fd: int) -> None:
        # After 2>&1 both share one pipe, or their lines would lose their order.
        if 1 in self.child_fds and os.path.sameopenfile(1, fd):
            self.child_fds[fd] = self.child_fds[1]
        else:
            self._sources[fd], self.child_fds[fd] = os.pipe()

    def start(self) -> None:
        for fd in set(self.child_fds.values()):
            os.close(fd)
        for target, source in self._sources.items():
            thread = threading.Thread(target=self._carry, args=(source, target), daemon=True)
            thread.start()
            self._threads.append(thread)

    def finish(self, seconds: float) -> bool:
        """Pass on what is left, once the run's processes have ended. False if that takes longer."""
        os.eventfd_write(self._ending, 1)
        for thread in self._threads:
            thread.join(seconds)
        return not any(thread.is_alive() for thread in self._threads)

    def _carry(self, source: int, target: int) -> None:
        try:
            self._copy(source, target)
        except OSError as error:
            if not isinstance(error, BrokenPipeError) and target != 2:
                stderr.write(f"cannot pass on the output: {error.strerror}")
        finally:
            os.close(source)  # the command now gets SIGPIPE, as it would without us

    def _copy(self, source: int, target: int) -> None:
        redactor = Redactor(self._secrets)
        poller = select.poll()
        poller.register(source, select.POLLIN)
        poller.register(self._ending, select.POLLIN)
        while True:
            ready = dict(poller.poll(_PAUSE_MS if redactor.can_release else None))
            if not ready:
                _write(target, redactor.release())
            elif self._ending in ready:
                # No wait for the end of the file: a process outside may have been sent the pipe.
                if source in dict(poller.poll(0)):
                    _write(target, redactor.feed(os.read(source, _MAX_PIPE)))
                break
            elif chunk := os.read(source, _CHUNK):
                _write(target, redactor.feed(chunk))
            else:
                break
        _write(target, redactor.finish())


def _is_piped(fd: int) -> bool:
    try:
        os.fstat(fd)
    except OSError:
        return False
    return not os.isatty(fd)


def _write(fd: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(fd, view) :]
        except BlockingIOError:  # whoever shares the pipe made it non-blocking
            select.select([], [fd], [])

"""Writes the run's messages to stderr from a thread, so that a full pipe holds up nothing else.

The command shares stderr with us, so it cannot be made non-blocking.
"""

import os
import select
import signal
import threading
from collections import deque

_MAX_WAITING = 1000  # lines; more are counted

_lines: deque[bytes] = deque()  # the first is the one being written
_changed = threading.Condition()
_skipped = 0


def write(message: str) -> None:
    """Returns at once."""
    global _skipped
    with _changed:
        if len(_lines) >= _MAX_WAITING:
            _skipped += 1
            return
        _lines.append(f"seisin: {message}\n".encode(errors="backslashreplace"))
        if len(_lines) == 1:
            try:
                threading.Thread(target=_drain, daemon=True).start()
            except RuntimeError:  # no thread is to be had
                _put_without_waiting(_lines.pop())


def flush(seconds: float) -> bool:
    """True if all is written within that time."""
    with _changed:
        return _changed.wait_for(lambda: not _lines, seconds)


def _drain() -> None:
    global _skipped
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    while True:
        _put(_lines[0])
        with _changed:
            _lines.popleft()
            if _skipped:
                _lines.append(b"seisin: %d lines were left out, as stderr was full\n" % _skipped)
                _skipped = 0
            if not _lines:
                _changed.notify_all()
                return


def _put(data: bytes) -> None:
    while data:
        try:
            data = data[os.write(2, data) :]
        except BlockingIOError:  # the command made it non-blocking
            select.select([], [2], [])
        except OSError:
            return  # a closed stderr must not end the run


def _put_without_waiting(data: bytes) -> None:
    if select.select([], [2], [], 0)[1]:
        _put(data[: select.PIPE_BUF])

"""Calls that may wait: a connect, or an open of a FIFO. Each waits in a thread of its own.

Once the broker has received a call, only a fatal signal wakes the caller; that is what keeps a call
from happening twice. But `alarm` and Ctrl-C must still interrupt a wait. So a watcher looks at each
caller, and when one has a signal to handle, it interrupts the thread that waits in its place.
"""

import errno
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ...linux.processes import read_proc
from .call import LATER, Call, Denied, status_field

MAX_WAITING = 256
_LOOK_EVERY = 0.02  # seconds
_INTERRUPT = signal.SIGRTMIN
# What the kernel's own waits end with. On the way back to the caller it becomes EINTR, or a
# restart of the call if the signal's handler has SA_RESTART.
_ERESTARTSYS = 512


class Waiting:
    """Make it on the main thread, as only that one may install a signal handler."""

    def __init__(self) -> None:
        signal.signal(_INTERRUPT, lambda *_: None)
        self._room = threading.BoundedSemaphore(MAX_WAITING)
        self._calls: dict[int, Call] = {}  # by the thread that waits
        self._changed = threading.Condition()
        self._is_watched = False

    def answer_later(self, call: Call, work: Callable[[], int], *held: int) -> int:
        """`work` must fail with EINTR when a signal interrupts it. Closes `held` afterwards."""
        if not self._room.acquire(blocking=False):
            _close_all(held)
            raise Denied(errno.EAGAIN, "too many calls wait")
        threading.Thread(target=self._serve, args=(call, work, held), daemon=True).start()
        if not self._is_watched:
            self._is_watched = True
            threading.Thread(target=self._watch, daemon=True).start()
        return LATER

    def _serve(self, call: Call, work: Callable[[], int], held: tuple[int, ...]) -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [_INTERRUPT])  # we may have inherited it blocked
        with self._changed:
            self._calls[threading.get_ident()] = call
            self._changed.notify()
        result, code = _outcome(call, work)
        with self._changed:
            del self._calls[threading.get_ident()]
        _close_all(held)
        self._room.release()
        call.answer(result, code)

    def _watch(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._calls)
            time.sleep(_LOOK_EVERY)
            with self._changed:  # while we hold it, no listed thread can end
                for thread, call in self._calls.items():
                    if _must_wake(call):
                        signal.pthread_kill(thread, _INTERRUPT)


def _outcome(call: Call, work: Callable[[], int]) -> tuple[int, int]:
    while True:
        try:
            return work(), 0
        except InterruptedError:
            if _must_wake(call):
                return 0, _ERESTARTSYS
        except OSError as error:
            return 0, error.errno or errno.EIO


def _must_wake(call: Call) -> bool:
    """Has the caller gone, or got a signal to handle?

    A thread that the kernel has picked for a signal goes from state S to the killable sleep, D.
    That tells it from the other threads of its process, which show the same pending signals.
    """
    with suppress(OSError):
        status = read_proc(f"/proc/{call.tid}/status")
        call.confirm()
        own, shared, blocked = (
            int(status_field(status, name), 16) for name in (b"SigPnd", b"ShdPnd", b"SigBlk")
        )
        return status_field(status, b"State").startswith(b"D") and bool((own | shared) & ~blocked)
    return True


def _close_all(fds: tuple[int, ...]) -> None:
    for fd in fds:
        os.close(fd)

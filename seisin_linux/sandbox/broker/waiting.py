"""Calls that may wait: a connect, or an open of a FIFO. Each waits in a thread of its own.

Once the broker has received a call, only a fatal signal wakes the caller; that is what keeps a call
from happening twice. But `alarm` and Ctrl-C must still interrupt a wait, and the kernel has no
event for another process's pending signal. So a watcher looks at each caller, and when one has a
signal to handle, it interrupts the thread that waits in its place.
"""

import errno
import os
import queue
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ...linux.processes import read_proc
from .call import LATER, Call, Denied, status_field

MAX_WAITING = 256
# Seconds between two looks. They grow for as long as no new call begins to wait.
_FIRST_LOOK, _LONGEST_LOOK, _GROWTH = 0.02, 0.25, 1.1
_SPARE_THREADS = 4  # to start a thread costs more than most connects do
_TRIES = 1000  # a thread can be stuck in the kernel, and the broker must not be
_INTERRUPT = signal.SIGRTMIN
# What the kernel's own waits end with. On the way back to the caller it becomes EINTR, or a
# restart of the call if the signal's handler has SA_RESTART.
_ERESTARTSYS = 512

_Job = tuple[Call, Callable[[], int], tuple[int, ...]]


class Waiting:
    """Make it on the main thread, as only that one may install a signal handler."""

    def __init__(self) -> None:
        signal.signal(_INTERRUPT, lambda *_: None)
        self._room = threading.BoundedSemaphore(MAX_WAITING)
        self._calls: dict[int, Call] = {}  # by the thread that waits
        self._changed = threading.Condition()
        self._is_watched = False
        self._pause = _FIRST_LOOK
        self._spare: list[queue.SimpleQueue[_Job]] = []  # how each idle thread gets its next job

    def answer_later(self, call: Call, work: Callable[[], int], *held: int) -> int:
        """`work` must fail with EINTR when a signal interrupts it. Closes `held` afterwards."""
        if not self._room.acquire(blocking=False):
            _close_all(held)
            raise Denied(errno.EAGAIN, "too many calls wait")
        if self._spare:
            self._spare.pop().put((call, work, held))
        else:
            threading.Thread(target=self._work, args=((call, work, held),), daemon=True).start()
        if not self._is_watched:
            self._is_watched = True
            threading.Thread(target=self._watch, daemon=True).start()
        return LATER

    def end_abandoned(self) -> None:
        """A thread that waits at a FIFO for a dead caller would take the next writer's data."""
        with self._changed:
            for _ in range(_TRIES):
                if not (gone := [t for t, call in self._calls.items() if _has_gone(call)]):
                    return
                for thread in gone:
                    signal.pthread_kill(thread, _INTERRUPT)
                self._changed.wait(0.001)

    def _work(self, job: _Job) -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [_INTERRUPT])  # we may have inherited it blocked
        jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._serve(*job)
        while len(self._spare) < _SPARE_THREADS:
            self._spare.append(jobs)
            self._serve(*jobs.get())

    def _serve(self, call: Call, work: Callable[[], int], held: tuple[int, ...]) -> None:
        with self._changed:
            self._calls[threading.get_ident()] = call
            self._pause = _FIRST_LOOK
            self._changed.notify_all()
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
                self._pause = min(self._pause * _GROWTH, _LONGEST_LOOK)
                self._changed.wait(self._pause - _FIRST_LOOK)
            time.sleep(_FIRST_LOOK)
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


def _has_gone(call: Call) -> bool:
    with suppress(OSError):
        call.confirm()
        return False
    return True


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

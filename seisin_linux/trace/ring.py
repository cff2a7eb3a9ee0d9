"""Takes records out of a BPF ring buffer, through its memory and without a callback for each."""

import _thread
import mmap
import os
import time

from .layout import RING_HEADER

BATCH_BYTES = 512 << 10
_BUSY = 1 << 31
_PAGE = mmap.PAGESIZE


class Ring:
    def __init__(self, fd: int, size: int) -> None:
        self._fd = fd
        self._size = size
        self._read_to = memoryview(mmap.mmap(fd, _PAGE)).cast("Q")
        producer = mmap.mmap(fd, _PAGE, prot=mmap.PROT_READ, offset=_PAGE)
        self._written_to = memoryview(producer).cast("Q")

    def is_empty(self) -> bool:
        return self._read_to[0] == self._written_to[0]

    def take(self) -> bytes:
        """The oldest whole records, each with the ring's header; about `BATCH_BYTES` at most."""
        position = self._read_to[0]
        waiting = self._written_to[0] - position
        if not waiting:
            return b""
        # Only the part in use is mapped, so the ring does not count as our memory. The kernel lays
        # its pages out twice in a row, so that a part can run over the end.
        page, start = divmod(position % self._size, _PAGE)
        length = start + min(waiting, 2 * BATCH_BYTES)
        with mmap.mmap(self._fd, length, prot=mmap.PROT_READ, offset=(2 + page) * _PAGE) as window:
            _fence()
            with memoryview(window) as view, view.cast("I") as words:
                end = _finished_up_to(words, start, start + min(waiting, BATCH_BYTES))
            _fence()
            data = window[start:end]
        _fence()
        self._read_to[0] = position + len(data)
        return data

    def close(self) -> None:
        self._read_to.release()
        self._written_to.release()


def _fence() -> None:
    """Keeps position, headers, data and our answer in that order, which arm64 does not promise.

    Python has no barrier, but there a release and the acquire after it make one.
    """
    lock = _thread.allocate_lock()
    lock.acquire()
    lock.release()
    lock.acquire()


def _finished_up_to(words: memoryview, start: int, limit: int) -> int:
    # A record that is being written hides finished ones behind it, and takes only a moment.
    if words[start >> 2] & _BUSY:
        deadline = time.monotonic() + 5
        while words[start >> 2] & _BUSY and time.monotonic() < deadline:
            os.sched_yield()
    while start < limit and (length := words[start >> 2]) < _BUSY:
        start += (RING_HEADER + length + 7) & ~7
    return start

"""Takes records out of a BPF ring buffer, a batch at a time.

libbpf's reader would call back into Python for each record, and map the whole ring as our memory.
So this maps only the part in use, and `native/ring.c` makes the accesses that need barriers.
"""

import ctypes
import mmap
import os
import time

from ..linux import raw
from ..linux.syscalls import MACHINE

BATCH_BYTES = 512 << 10
LIBRARY = f"{os.path.dirname(__file__)}/ring.{MACHINE}.so"
_PAGE = mmap.PAGESIZE
_BUSY_SECONDS = 5


class Ring:
    def __init__(self, fd: int, size: int) -> None:
        self._fd = fd
        self._size = size
        self._native = _load()
        self._read_to = raw.map_shared(fd, 0, _PAGE, mmap.PROT_READ | mmap.PROT_WRITE)
        self._written_to = raw.map_shared(fd, _PAGE, _PAGE, mmap.PROT_READ)

    def is_empty(self) -> bool:
        return self._position(self._read_to) == self._position(self._written_to)

    def take(self) -> bytes:
        """The oldest whole records, each with the ring's header; about `BATCH_BYTES` at most."""
        position = self._position(self._read_to)
        waiting = self._position(self._written_to) - position
        if not waiting:
            return b""
        # The kernel lays the pages out twice in a row, so that a part can run over the end.
        page, start = divmod(position % self._size, _PAGE)
        length = start + min(waiting, 2 * BATCH_BYTES)
        window = raw.map_shared(self._fd, (2 + page) * _PAGE, length, mmap.PROT_READ)
        try:
            size = self._finished(window + start, min(waiting, BATCH_BYTES))
            data = ctypes.string_at(window + start, size)
        finally:
            raw.unmap(window, length)
        self._native.ring_advance(self._read_to, position + size)
        return data

    def close(self) -> None:
        if not hasattr(self, "_read_to"):
            return
        raw.unmap(self._read_to, _PAGE)
        raw.unmap(self._written_to, _PAGE)
        del self._read_to, self._written_to  # a later use must raise, and not crash

    def _position(self, address: int) -> int:
        return int(self._native.ring_position(address))

    def _finished(self, address: int, limit: int) -> int:
        """A record that is being written hides finished ones behind it, but only for a moment."""
        deadline = time.monotonic() + _BUSY_SECONDS
        while not (size := self._native.ring_finished(address, limit)):
            if time.monotonic() > deadline:
                break
            os.sched_yield()
        return int(size)


def _load() -> ctypes.PyDLL:
    library = ctypes.PyDLL(LIBRARY)  # the calls are too short to be worth releasing the GIL
    address, size = ctypes.c_void_p, ctypes.c_ulong
    library.ring_position.argtypes, library.ring_position.restype = (address,), size
    library.ring_advance.argtypes, library.ring_advance.restype = (address, size), None
    library.ring_finished.argtypes, library.ring_finished.restype = (address, size), size
    return library

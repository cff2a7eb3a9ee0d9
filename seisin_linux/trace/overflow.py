"""Keeps the ring empty in a storm. Records then wait in a file, as the kernel wrote them.

Naming a denial and journalling it takes several times as long as causing one. So once the reader
falls behind, a thread moves records out of the ring, until the reader has caught up.
"""

import os
import select
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from . import layout
from .probe import RawBatch
from .ring import BATCH_BYTES
from .tracer import TracerGone

MAX_BYTES = 128 << 20  # past this the ring fills, and the kernel counts what it loses
_STORM = BATCH_BYTES // 4  # a batch of this size means that the reader is behind
_PAUSE = 0.02  # each time that the thread wakes, the reader loses its turn
_IDLE_MS = 500


class _Piece(NamedTuple):
    size: int
    records: int
    unwritten: bytes = b""  # the disk had no room for it


class Overflow:
    """One thread at a time may call `take`."""

    def __init__(self, take: Callable[[], RawBatch], readable: int, folder: str):
        self.is_behind = False
        self.waiting = 0  # records
        self._from_ring, self._folder = take, folder
        self._poll = select.poll()
        self._poll.register(readable, select.POLLIN)
        self._lock = threading.Lock()
        self._file: int | None = None
        self._pieces: deque[_Piece] = deque()
        self._read = self._written = 0
        self._is_moving = False
        self._gone: TracerGone | None = None

    def take(self) -> RawBatch:
        with self._lock:
            if self._pieces:
                # Counts of repeats only grow, so the next batch from the ring has them all.
                return RawBatch(self._oldest(), folded=(), lost=0)
            if self._written and self._file is not None:
                os.ftruncate(self._file, 0)
            self._read = self._written = 0
            self.is_behind = False
            if self._gone:
                raise self._gone
            batch = self._from_ring()
            self.is_behind = len(batch.records) >= _STORM
            if self.is_behind and not self._is_moving:
                self._start_moving()
            return batch

    def close(self) -> None:
        with self._lock:
            self.is_behind = False
            if self._file is not None:
                os.close(self._file)
            self._file = None

    def _start_moving(self) -> None:
        try:
            threading.Thread(target=self._move, daemon=True).start()
        except RuntimeError:
            return  # at the limit of processes; the ring alone must do
        self._is_moving = True

    def _move(self) -> None:
        while True:
            with self._lock:
                self._is_moving = self.is_behind and not self._gone
                if not self._is_moving:
                    return
                size = self._move_one() if self._has_room() else 0
            if size < BATCH_BYTES // 2:
                time.sleep(_PAUSE)
                self._poll.poll(_IDLE_MS)

    def _has_room(self) -> bool:
        disk_is_full = self._pieces and self._pieces[-1].unwritten
        return self._written < MAX_BYTES and not disk_is_full

    def _move_one(self) -> int:
        try:
            data = self._from_ring().records
        except TracerGone as error:
            self._gone = error
            return 0
        if data:
            self._pieces.append(_Piece(len(data), _count(data), b"" if self._save(data) else data))
            self.waiting += self._pieces[-1].records
        return len(data)

    def _save(self, data: bytes) -> bool:
        try:
            if self._file is None:
                # Without a name, no role can reach it, and a kill leaves nothing on the disk.
                path = f"{self._folder}/overflow"
                self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
                os.unlink(path)
            if os.pwrite(self._file, data, self._written) < len(data):
                return False
        except OSError:
            return False
        self._written += len(data)
        return True

    def _oldest(self) -> bytes:
        size, unwritten = 0, b""
        while self._pieces and size < BATCH_BYTES // 2:
            piece = self._pieces.popleft()
            self.waiting -= piece.records
            unwritten = piece.unwritten  # only the last can be
            size += 0 if unwritten else piece.size
        try:
            data = os.pread(self._file, size, self._read) if self._file is not None else b""
        except OSError as error:
            raise TracerGone(f"its records cannot be read back: {error.strerror}") from None
        self._read += size
        return data + unwritten


def _count(data: bytes) -> int:
    words = memoryview(data)[: len(data) & ~7].cast("I")  # each record begins with its length
    at, end, count, header = 0, len(words), 0, layout.RING_HEADER + 7
    while at < end:
        at += (words[at] + header) >> 3 << 1
        count += 1
    return count

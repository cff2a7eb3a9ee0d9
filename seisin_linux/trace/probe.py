"""Programs that are loaded and attached for one run, with the maps that they fill."""

import mmap
import os
import struct
from typing import NamedTuple

from ..linux import raw
from . import bpf, layout
from .calls import call_table
from .ring import Ring


class Loaded(NamedTuple):
    """Descriptors, which the `Probe` made from them owns."""

    ring: int
    shared: int
    tags: int
    programs: dict[str, int]  # by tracepoint


class RawBatch(NamedTuple):
    records: bytes
    folded: tuple[int, ...]  # `shared.folded`; empty unless the records emptied the ring
    lost: int  # since the start


class Probe:
    def __init__(self, loaded: Loaded, ring_bytes: int, *, with_btf: bool, user: int) -> None:
        self.tracepoints = frozenset(loaded.programs)
        self._loaded = loaded
        self._with_btf = with_btf
        self._fds = [loaded.ring, loaded.shared, loaded.tags, *loaded.programs.values()]
        try:
            self._ring = Ring(loaded.ring, ring_bytes)
            self._shared = mmap.mmap(loaded.shared, layout.SHARED_BYTES)
            self._counters = memoryview(self._shared).cast("Q")
            struct.pack_into("=8sI", self._shared, layout.SHARED_SEED, os.urandom(8), user % 2**32)
            table = call_table()
            self._shared[layout.SHARED_CALLS : layout.SHARED_CALLS + len(table)] = table
            for tracepoint, program in loaded.programs.items():
                self._fds.append(bpf.attach(program, None if with_btf else tracepoint))
        except OSError:
            close_all(self._fds)
            raise

    def fileno(self) -> int:
        return self._loaded.ring

    def tag(self, pidfd: int) -> None:
        bpf.update_map(self._loaded.tags, struct.pack("=i", pidfd), bytes(layout.TAG_BYTES))

    def watch(self, pid: int) -> None:
        if self._with_btf:
            pidfd = raw.pidfd_open(pid)
            try:
                self.tag(pidfd)
            finally:
                os.close(pidfd)
        else:
            namespace = os.stat("/proc/self/ns/pid").st_ino
            struct.pack_into("=I", self._shared, layout.SHARED_FIRST_NAMESPACE, namespace)
            struct.pack_into("=I", self._shared, layout.SHARED_FIRST_PID, pid)

    def take(self) -> RawBatch:
        records = self._ring.take()
        first = layout.SHARED_FOLDED // 8
        folded = tuple(self._counters[first : first + layout.NO_SLOT])
        # With a record still in the ring, the counts could be that record's.
        return RawBatch(records, folded if self._ring.is_empty() else (), self.lost())

    def lost(self) -> int:
        # A miss at sys_exit is nearly always some other call's, so it would only be noise.
        programs = (fd for name, fd in self._loaded.programs.items() if name != "sys_exit")
        return self._counters[layout.SHARED_LOST // 8] + sum(map(bpf.misses, programs))

    def close(self) -> None:
        self._ring.close()
        self._counters.release()
        self._shared.close()
        close_all(self._fds)


def close_all(fds: list[int]) -> None:
    while fds:
        os.close(fds.pop())

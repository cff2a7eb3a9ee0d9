"""Copy bytes both ways between two sockets, holding one chunk for each direction."""

import contextlib
import select
import socket
from collections.abc import Callable

CHUNK = 64 * 1024
IDLE_SECONDS = 3600
HALF_CLOSED_SECONDS = 600


class Flow:
    """One direction. It reads only when all is written, so a slow reader slows the sender.

    `rewrite` gets each chunk, and an empty one at the source's end.
    """

    def __init__(
        self,
        source: socket.socket,
        sink: socket.socket,
        first: bytes = b"",
        rewrite: Callable[[bytes], bytes] = bytes,
    ):
        self.source = source
        self.sink = sink
        self.open = True
        self._pending = memoryview(first)
        self._rewrite = rewrite
        self._source_ended = False

    def add(self, data: bytes) -> None:
        if data:
            self._pending = memoryview(bytes(self._pending) + data)

    def awaited(self) -> tuple[int, int]:
        if self._pending:
            return self.sink.fileno(), select.POLLOUT
        return self.source.fileno(), select.POLLIN

    def step(self) -> None:
        """Raises OSError if the source broke. A sink that broke only ends this direction."""
        with contextlib.suppress(BlockingIOError):
            if not self._pending:
                self._read()
            if self._pending:
                self._write()
        if self._source_ended and not self._pending:
            self.open = False
            with contextlib.suppress(OSError):
                self.sink.shutdown(socket.SHUT_WR)

    def _read(self) -> None:
        chunk = self.source.recv(CHUNK)
        self._source_ended = not chunk
        self._pending = memoryview(self._rewrite(chunk))

    def _write(self) -> None:
        try:
            self._pending = self._pending[self.sink.send(self._pending, socket.MSG_NOSIGNAL) :]
        except ConnectionError:  # its answer, such as "too large", may still wait to be read
            self.open = False


def relay(*flows: Flow) -> None:
    """Returns when both directions have ended; raises OSError if either was cut short."""
    for flow in flows:
        flow.source.setblocking(False)
    while active := [(flow, *flow.awaited()) for flow in flows if flow.open]:
        masks: dict[int, int] = {}
        poller = select.poll()
        for _, fd, mask in active:
            masks[fd] = masks.get(fd, 0) | mask
            poller.register(fd, masks[fd])
        seconds = IDLE_SECONDS if len(active) == len(flows) else HALF_CLOSED_SECONDS
        ready = dict(poller.poll(seconds * 1000))
        if not ready:
            raise TimeoutError("idle")
        for flow, fd, mask in active:
            if ready.get(fd, 0) & (mask | select.POLLERR | select.POLLHUP):
                flow.step()

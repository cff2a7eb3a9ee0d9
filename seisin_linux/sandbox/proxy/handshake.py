"""Read a handshake from a socket, within limits of size and time."""

import re
import socket
import time
from http import HTTPStatus

from .failures import Failure

MAX_HEAD = 64 * 1024
HANDSHAKE_SECONDS = 30.0
END_OF_HEAD = re.compile(rb"\n\r?\n")


class HandshakeReader:
    """One deadline covers all its reads, so a peer gains nothing by trickling bytes."""

    def __init__(self, peer: socket.socket):
        self.peer = peer
        self.buffer = b""
        self._deadline = time.monotonic() + HANDSHAKE_SECONDS

    def peek(self, count: int) -> bytes:
        while len(self.buffer) < count:
            self._fill(MAX_HEAD)
        return self.buffer[:count]

    def take(self, count: int) -> bytes:
        taken = self.peek(count)
        self.buffer = self.buffer[count:]
        return taken

    def head(self) -> bytes:
        """An HTTP head, with its empty line."""
        searched = 0
        while not (end := END_OF_HEAD.search(self.buffer, searched)):
            if len(self.buffer) >= MAX_HEAD:
                status = HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
                raise Failure(status, f"the headers pass the limit of {MAX_HEAD:,} bytes")
            searched = max(0, len(self.buffer) - 2)
            self._fill(MAX_HEAD - len(self.buffer))
        return self.take(end.end())

    def _fill(self, room: int) -> None:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError("timed out")
        self.peer.settimeout(left)
        chunk = self.peer.recv(room)
        if not chunk:
            raise ConnectionError("the connection was closed")
        self.buffer += chunk

"""The two ends of an opened connection, and the loop that carries a conversation between them."""

import contextlib
import select
import socket
import ssl
import time

from ..proxy.handshake import HANDSHAKE_SECONDS
from ..proxy.relay import CHUNK, IDLE_SECONDS
from .conversation import Conversation


class Channel:
    """A socket, with or without TLS. `early` was already read from it."""

    def __init__(self, peer: socket.socket, early: bytes):
        self.peer = peer
        self.unsent = bytearray()
        self.ended = False
        self.tls: ssl.SSLObject | None = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._incoming.write(early)

    def shake_hands(self, context: ssl.SSLContext, host: str | None) -> None:
        """With a host we are its client, and it must prove that name."""
        self.tls = context.wrap_bio(self._incoming, self._outgoing, host is None, host)
        deadline = time.monotonic() + HANDSHAKE_SECONDS
        while (left := deadline - time.monotonic()) > 0:
            self.peer.settimeout(left)
            try:
                return self.tls.do_handshake()
            except ssl.SSLWantReadError:
                pass
            finally:
                self.peer.sendall(self._outgoing.read(), socket.MSG_NOSIGNAL)
            self.receive()
            if self.ended:
                raise ConnectionError("the connection was closed")
        raise TimeoutError("timed out")

    def receive(self) -> None:
        with contextlib.suppress(BlockingIOError):
            chunk = self.peer.recv(CHUNK)
            self._incoming.write(chunk)
            self.ended = not chunk

    def read(self) -> bytes:
        """What has been received, in clear."""
        if not self.tls:
            return self._incoming.read()
        parts = []
        with contextlib.suppress(ssl.SSLWantReadError):
            while part := self.tls.read(CHUNK):
                parts.append(part)
            self.ended = True
        return b"".join(parts)

    def write(self, data: bytearray) -> None:
        """Takes all of `data`, and sends what the socket has room for."""
        if data:
            (self.tls or self._outgoing).write(data)
            data.clear()
        self.unsent += self._outgoing.read()
        if self.unsent:
            with contextlib.suppress(BlockingIOError):
                del self.unsent[: self.peer.send(self.unsent, socket.MSG_NOSIGNAL)]

    def last_bytes(self, data: bytes = b"") -> bytes:
        """What is still to be sent, `data`, and TLS's word that nothing was cut off."""
        (self.tls or self._outgoing).write(data)
        if self.tls:
            with contextlib.suppress(ssl.SSLError):
                self.tls.unwrap()
        return bytes(self.unsent) + self._outgoing.read()


def carry(talk: Conversation, client: Channel, server: Channel) -> None:
    """Each side is read only when the other has taken all, so a slow reader slows the sender."""
    for side in (client, server):
        side.peer.setblocking(False)
    while True:
        talk.from_client(client.read())
        if answer := server.read():
            talk.from_server(answer)
        if server.ended:
            talk.from_server(b"")
        try:
            server.write(talk.for_server)
        except ConnectionError:  # its answer, such as "too large", may still wait to be read
            server.unsent.clear()
        client.write(talk.for_client)
        if client.ended or (talk.ended and not client.unsent):
            return
        _wait(client, server, reading=not talk.ended)


def _wait(client: Channel, server: Channel, *, reading: bool) -> None:
    poller, readers = select.poll(), {}
    for side, other in ((client, server), (server, client)):
        mask = select.POLLOUT if side.unsent else 0
        # TLS answers some records itself, so a side that only sends could fill its own buffer.
        if reading and not other.unsent and len(side.unsent) < 8 * CHUNK:
            mask |= select.POLLIN
            readers[side.peer.fileno()] = side
        if mask:
            poller.register(side.peer, mask)
    if not (ready := poller.poll(IDLE_SECONDS * 1000)):
        raise TimeoutError("idle")
    for fd, events in ready:
        if fd in readers and events & ~select.POLLOUT:
            readers[fd].receive()

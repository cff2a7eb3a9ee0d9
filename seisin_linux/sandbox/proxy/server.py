"""The run's proxy: HTTP, CONNECT and SOCKS5 on one port, with a thread for each client."""

import contextlib
import errno
import resource
import socket
import struct
import threading
import time
from http import HTTPStatus
from typing import TYPE_CHECKING

from . import socks
from .admission import Admission, Link
from .failures import Failure, malformed
from .handshake import HandshakeReader
from .http import Exchange
from .relay import CHUNK, Flow, relay

if TYPE_CHECKING:
    from ..inject.checks import Checks

MAX_CONNECTIONS = 512
_RESERVED_DESCRIPTORS = 256  # for the rest of the supervisor
_LINGER_SECONDS = 2


def serve(listener: socket.socket, admission: Admission) -> None:
    """Serve until `listener` is shut down."""
    limit = _connection_limit()
    slots = threading.Semaphore(limit)
    listener.setblocking(True)
    while client := _accept(listener):
        if not slots.acquire(blocking=False):
            _turn_away(client, limit)
            continue
        try:
            threading.Thread(target=_attend, args=(client, admission, slots), daemon=True).start()
        except RuntimeError:  # the user's limit on threads
            slots.release()
            _turn_away(client, limit)


def _connection_limit() -> int:
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return max(8, min(MAX_CONNECTIONS, (descriptors - _RESERVED_DESCRIPTORS) // 2))


def _accept(listener: socket.socket) -> socket.socket | None:
    while True:
        try:
            return listener.accept()[0]
        except OSError as error:
            if error.errno in (errno.EBADF, errno.EINVAL):
                return None
            time.sleep(0.05)  # out of descriptors or memory: the client waits in the backlog


def _turn_away(client: socket.socket, limit: int) -> None:
    failure = Failure(HTTPStatus.SERVICE_UNAVAILABLE, f"too many connections (limit {limit})")
    with client, contextlib.suppress(OSError):
        client.send(failure.reply(), socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
        client.shutdown(socket.SHUT_WR)
        client.recv(CHUNK, socket.MSG_DONTWAIT)


def _attend(client: socket.socket, admission: Admission, slots: threading.Semaphore) -> None:
    try:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _converse(HandshakeReader(client), admission)
    except OSError:
        # A reset, so that a download that was cut short cannot pass for a whole one.
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    finally:
        client.close()
        slots.release()


def _converse(reader: HandshakeReader, admission: Admission) -> None:
    is_socks = reader.peek(1)[0] == socks.VERSION
    try:
        (_serve_socks if is_socks else _serve_http)(reader, admission)
    except Failure as failure:
        _close_with(reader.peer, socks.reply(failure.status) if is_socks else failure.reply())


def _serve_socks(reader: HandshakeReader, admission: Admission) -> None:
    wants_tcp, host, port = socks.read_request(reader)
    if not wants_tcp:
        admission.denied(host, port, "protocol")
        raise Failure(HTTPStatus.NOT_IMPLEMENTED, "only CONNECT is served")
    _tunnel(reader, admission, host, port, socks.reply(HTTPStatus.OK))


def _serve_http(reader: HandshakeReader, admission: Admission) -> None:
    if not reader.peek(1).isalpha():
        raise malformed("this port speaks HTTP and SOCKS5, without TLS")
    exchange = Exchange(reader.head())
    host, port = exchange.host, exchange.port
    if exchange.is_tunnel:
        _tunnel(reader, admission, host, port, b"HTTP/1.1 200 Connection established\r\n\r\n")
        return
    checks = admission.interceptor.checks(host, port) if admission.interceptor else None
    if checks:
        checks.admit(exchange.as_sent())
        if checks.rules:
            exchange.upgrade_only_to_websocket()
    # An upstream proxy is asked for a tunnel for a WebSocket too, as RFC 6455 has clients do.
    link = admission.open(host, port, plain_http=not exchange.is_websocket)
    _forward(reader, link, exchange, checks)


def _forward(
    reader: HandshakeReader, link: Link, exchange: Exchange, checks: "Checks | None"
) -> None:
    def asked(chunk: bytes) -> bytes:
        body = exchange.body(chunk)
        if checks:
            checks.watch(body)
        return body

    def answered(chunk: bytes) -> bytes:
        reply = exchange.response(chunk)
        request.add(exchange.take_early())
        return reply

    with link.peer as server:
        login = link.proxy.authorization if link.proxy else None
        head = exchange.head(for_proxy=link.proxy is not None, authorization=login)
        request = Flow(reader.peer, server, head + asked(reader.buffer), asked)
        first = answered(link.early) if link.early else b""
        relay(request, Flow(server, reader.peer, first, answered))


def _tunnel(
    reader: HandshakeReader, admission: Admission, host: str, port: int, greeting: bytes
) -> None:
    link, client, interceptor = admission.open(host, port), reader.peer, admission.interceptor
    with link.peer as server:
        if interceptor and interceptor.opens(host, port):
            client.sendall(greeting, socket.MSG_NOSIGNAL)
            if (last := interceptor.serve(reader, link, host, port)) is not None:
                _close_with(client, last)
                return
            greeting = b""
        relay(Flow(client, server, reader.buffer), Flow(server, client, greeting + link.early))


def _close_with(client: socket.socket, reply: bytes) -> None:
    """Closing on an unread upload would reset the connection, and the reply would be lost."""
    client.settimeout(_LINGER_SECONDS)
    client.sendall(reply, socket.MSG_NOSIGNAL)
    client.shutdown(socket.SHUT_WR)
    deadline = time.monotonic() + _LINGER_SECONDS
    with contextlib.suppress(OSError):
        while client.recv(CHUNK) and time.monotonic() < deadline:
            pass

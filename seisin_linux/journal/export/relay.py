"""Sending to a syslog daemon: by UDP (RFC 5426), TCP (RFC 6587), TLS (RFC 5425) or unix socket."""

import errno
import os
import socket
import ssl
from collections import deque
from collections.abc import Sequence
from urllib.parse import SplitResult, unquote

from ..event import Event
from . import syslog
from .retry import Retry, TryAgain

PORTS = {"udp": 514, "tcp": 514, "tls": 6514, "unix": 0}
_TIMEOUT = 10.0


class Relay:
    rejected = 0  # syslog has no way to say so

    def __init__(self, url: SplitResult, retry: Retry):
        self._url = url
        self._retry = retry
        self._socket: socket.socket | None = None

    def send(self, events: Sequence[Event]) -> None:
        pending = deque(map(syslog.message, events))
        self._retry.until_done(lambda: self._send(pending))

    def close(self) -> None:
        if self._socket:
            # Closing with unread data, such as TLS tickets, would reset what is still on its way.
            _is_hung_up(self._socket)
            self._socket.close()
        self._socket = None

    def _send(self, pending: deque[bytes]) -> None:
        try:
            if self._socket and _is_hung_up(self._socket):
                self.close()
            self._socket = self._socket or self._connect()
            while pending:
                self._socket.sendall(self._framed(pending[0], self._socket))
                # A datagram's refusal would else show only at the next one, with this one gone.
                if code := self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                    raise OSError(code, os.strerror(code))
                pending.popleft()
        except ssl.SSLCertVerificationError as error:
            raise self._retry.distrust(error) from None
        except OSError as error:
            self.close()
            raise TryAgain(str(error)) from None

    def _framed(self, message: bytes, link: socket.socket) -> bytes:
        if link.type == socket.SOCK_DGRAM:
            return message
        return (
            message + b"\n" if link.family == socket.AF_UNIX else b"%d %s" % (len(message), message)
        )

    def _connect(self) -> socket.socket:
        url = self._url
        if url.scheme == "unix":
            try:
                return _connected(socket.AF_UNIX, socket.SOCK_DGRAM, unquote(url.path))
            except OSError as error:
                if error.errno != errno.EPROTOTYPE:
                    raise
                return _connected(socket.AF_UNIX, socket.SOCK_STREAM, unquote(url.path))
        address = (url.hostname, url.port or PORTS[url.scheme])
        if url.scheme == "udp":
            family, kind, _, _, found = socket.getaddrinfo(*address, type=socket.SOCK_DGRAM)[0]
            return _connected(family, kind, found)
        link = socket.create_connection(address, _TIMEOUT)
        if url.scheme == "tls":
            return ssl.create_default_context().wrap_socket(link, server_hostname=url.hostname)
        return link


def _connected(family: int, kind: int, address: str | tuple[object, ...]) -> socket.socket:
    link = socket.socket(family, kind)
    try:
        link.settimeout(_TIMEOUT)
        link.connect(address)
    except OSError:
        link.close()
        raise
    return link


def _is_hung_up(link: socket.socket) -> bool:
    """The first write to a stream that the peer closed would succeed, and go nowhere."""
    if link.type != socket.SOCK_STREAM:
        return False
    link.setblocking(False)
    try:
        return not link.recv(4096)
    except (BlockingIOError, ssl.SSLWantReadError):
        return False
    except OSError:
        return True
    finally:
        link.settimeout(_TIMEOUT)

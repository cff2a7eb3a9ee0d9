"""SOCKS5 (RFC 1928, RFC 1929): towards our clients, and towards an upstream proxy."""

import socket
import struct
from http import HTTPStatus

from ...policy.rules.network.hosts import canonical_host, is_address
from .failures import Failure, malformed
from .handshake import HandshakeReader

VERSION = 5
_NO_LOGIN, _PASSWORD, _NO_METHOD = 0, 2, 0xFF
_CONNECT = 1
_IPV4, _NAME, _IPV6 = 1, 3, 4
_CODES = {
    HTTPStatus.OK: 0,
    HTTPStatus.FORBIDDEN: 2,
    HTTPStatus.BAD_GATEWAY: 4,
    HTTPStatus.GATEWAY_TIMEOUT: 6,
    HTTPStatus.NOT_IMPLEMENTED: 7,
}


def reply(status: HTTPStatus) -> bytes:
    return struct.pack("BBxB6x", VERSION, _CODES.get(status, 1), _IPV4)


def read_request(reader: HandshakeReader) -> tuple[bool, str, int]:
    """Greet a client. Returns whether it asks for a TCP connection, and to where."""
    _, count = reader.take(2)
    if _NO_LOGIN not in reader.take(count):
        reader.peer.sendall(bytes([VERSION, _NO_METHOD]))
        raise ConnectionError("the client insists on a login")
    reader.peer.sendall(bytes([VERSION, _NO_LOGIN]))
    version, command, _ = reader.take(3)
    name, port = _read_address(reader)
    host = canonical_host(name)
    if version != VERSION or host is None or (command == _CONNECT and not port):
        raise malformed("the SOCKS request names no host and port")
    return command == _CONNECT, host, port


def _read_address(reader: HandshakeReader) -> tuple[str, int]:
    (kind,) = reader.take(1)
    if kind == _IPV4:
        name = socket.inet_ntop(socket.AF_INET, reader.take(4))
    elif kind == _IPV6:
        name = socket.inet_ntop(socket.AF_INET6, reader.take(16))
    elif kind == _NAME:
        name = reader.take(reader.take(1)[0]).decode(errors="replace")
    else:
        raise malformed("unknown SOCKS address type")
    return name, int.from_bytes(reader.take(2))


def ask_upstream(
    reader: HandshakeReader, host: str, port: int, login: tuple[bytes, bytes] | None
) -> None:
    methods = [_NO_LOGIN, _PASSWORD] if login else [_NO_LOGIN]
    reader.peer.sendall(bytes([VERSION, len(methods), *methods]))
    _, method = reader.take(2)
    if login and method == _PASSWORD:
        reader.peer.sendall(b"\x01" + b"".join(_counted(part[:255]) for part in login))
        method = _NO_METHOD if reader.take(2)[1] else _NO_LOGIN
    if method != _NO_LOGIN:
        raise Failure(HTTPStatus.BAD_GATEWAY, "the upstream proxy refused our login")
    reader.peer.sendall(bytes([VERSION, _CONNECT, 0]) + _address(host) + port.to_bytes(2))
    if code := reader.take(3)[1]:
        raise Failure(HTTPStatus.BAD_GATEWAY, f"the upstream proxy answered SOCKS error {code}")
    _read_address(reader)


def _address(host: str) -> bytes:
    if not is_address(host):
        return bytes([_NAME]) + _counted(host.encode())
    if ":" in host:
        return bytes([_IPV6]) + socket.inet_pton(socket.AF_INET6, host)
    return bytes([_IPV4]) + socket.inet_aton(host)


def _counted(data: bytes) -> bytes:
    return bytes([len(data)]) + data

"""A `struct sockaddr`, copied from a caller."""

import errno
import os
import socket
import struct
from typing import NamedTuple

from ....policy.rules.network.hosts import join_target
from ...seccomp import AF_INET, AF_INET6, AF_UNIX
from ..call import Call, Denied, signed

AF_UNSPEC = 0
_SOCKADDR_MAX = 128
_MAPPED = bytes(10) + b"\xff\xff"


class Address(NamedTuple):
    family: int
    raw: bytes
    ip: bytes = b""  # IPv4 inside IPv6 is given as IPv4
    port: int = 0
    name: bytes = b""  # a Unix socket's path, or its abstract name after a NUL

    @property
    def host(self) -> str:
        return socket.inet_ntop(AF_INET if len(self.ip) == 4 else AF_INET6, self.ip)

    @property
    def is_abstract(self) -> bool:
        return self.name[:1] in (b"", b"\0")

    def __str__(self) -> str:
        if self.family == AF_UNIX:
            return f"@{os.fsdecode(self.name[1:])}" if self.is_abstract else os.fsdecode(self.name)
        return join_target(self.host, self.port)


def parse_address(data: bytes) -> Address:
    if len(data) < 2:
        raise Denied(errno.EINVAL, "bad address")
    family = struct.unpack_from("H", data)[0]
    if family == AF_UNIX:
        name = data[2:]
        return Address(family, data, name=name if name[:1] == b"\0" else name.partition(b"\0")[0])
    if family not in (AF_INET, AF_INET6):
        return Address(family, data)
    if len(data) < (16 if family == AF_INET else 24):
        raise Denied(errno.EINVAL, "bad address")
    ip = data[4:8] if family == AF_INET else data[8:24].removeprefix(_MAPPED)
    return Address(family, data, ip, struct.unpack_from("!H", data, 2)[0])


def read_address(call: Call, address: int, size: int) -> Address:
    size = signed(size)
    if not 0 <= size <= _SOCKADDR_MAX:
        raise Denied(errno.EINVAL, "bad address")
    return parse_address(call.read(address, size))

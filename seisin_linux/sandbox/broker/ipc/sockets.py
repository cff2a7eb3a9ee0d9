"""Which sockets a run can make, and what it can send without connecting."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress

from ....policy.rules.verdict import Verdict
from ...seccomp import (
    AF_INET,
    AF_INET6,
    AF_UNIX,
    MSG_FASTOPEN,
    SOCK_DGRAM,
    SOCK_SEQPACKET,
    SOCK_STREAM,
    SOCK_TYPE_MASK,
)
from ..call import CHECKED, Call, Denied, Unreadable, signed
from ..gate import Gate
from .addresses import Address, read_address
from .unix import Unix

PROTOCOL = Verdict(False, "protocol")

_SO_ATTACH_FILTER, _SO_LOCK_FILTER = 26, 44
_PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp", 58: "icmpv6", 132: "sctp", 262: "mptcp"}
_FAMILIES = {17: "packet", 38: "alg", 40: "vsock"}
_SOCK_RAW = 3


class Sockets:
    def __init__(self, gate: Gate, unix: Unix):
        self.gate = gate
        self.unix = unix

    def handlers(self) -> dict[str, Callable[[Call], int]]:
        sends = dict.fromkeys(("sendto", "sendmsg", "sendmmsg"), self.send)
        return {"socket": self.socket, "socketpair": self.socketpair, **sends}

    def socket(self, call: Call) -> int:
        """The filter lets TCP and most Unix sockets by. This is the rest."""
        family, kind, protocol = map(signed, call.args[:3])
        options, kind = kind & ~SOCK_TYPE_MASK, kind & SOCK_TYPE_MASK
        inet = family in (AF_INET, AF_INET6)
        if family == AF_UNIX and kind == SOCK_DGRAM:
            made = socket.socket(AF_UNIX, SOCK_SEQPACKET | options)
        elif inet and kind == SOCK_DGRAM and protocol in (0, 17) and self.gate.plan.network:
            made = _mute(socket.socket(family, SOCK_DGRAM | options))
        else:
            name = _FAMILIES.get(family, f"family {family}")
            if inet:
                name = _PROTOCOLS.get(protocol or (6 if kind == SOCK_STREAM else 17), "ip")
            name = "raw" if inet and kind == _SOCK_RAW else name
            self.gate.deny(call, "network", "connect", name, PROTOCOL)
        return call.give(made.detach(), bool(options & os.O_CLOEXEC))

    def socketpair(self, call: Call) -> int:
        """A datagram socket could send to any name, so hand out a SEQPACKET pair. That also keeps
        messages apart, and reaches only its other end."""
        family, kind = map(signed, call.args[:2])
        if family != AF_UNIX or kind & SOCK_TYPE_MASK != SOCK_DGRAM:
            raise Denied(errno.EOPNOTSUPP, "no such pair")
        options = kind & ~SOCK_TYPE_MASK
        pair = socket.socketpair(AF_UNIX, SOCK_SEQPACKET | options)
        fds = [call.give(end.detach(), bool(options & os.O_CLOEXEC)) for end in pair]
        call.write(call.args[3], struct.pack("2i", *fds))
        return 0

    def send(self, call: Call) -> int:
        """Continuing is safe whatever the address becomes: UDP is mute, TCP connects this way only
        by a flag in a register, and a Unix datagram socket exists only where Landlock checks it."""
        fast_open = call.args[2 if call.name == "sendmsg" else 3] & MSG_FASTOPEN
        address = None
        with suppress(OSError, Unreadable):
            address = _destination(call)
        if address and address.ip and (fast_open or socket_protocol(call, call.args[0]) == "UDP"):
            self.gate.deny(call, "network", "connect", str(address), PROTOCOL)
        if fast_open:
            raise Denied(errno.EOPNOTSUPP, "TCP Fast Open")
        if address and address.family == AF_UNIX:
            self._explain(call, address)
        return CHECKED

    def _explain(self, call: Call, address: Address) -> None:
        try:
            self.unix.explain_send(call, address)
        except Denied:
            raise
        except (OSError, Unreadable):
            pass  # Landlock still decides


def socket_protocol(call: Call, fd: int) -> str:
    """`TCP`, `UDP`, `UNIX`, `NETLINK` and so on, or "" if it is no socket."""
    try:
        name = os.getxattr(f"/proc/{call.tid}/fd/{signed(fd)}", "system.sockprotoname")
    except OSError:
        return ""
    return name.rstrip(b"\0").decode().removesuffix("v6").partition("-")[0]


def _destination(call: Call) -> Address | None:
    pointer, size = call.args[4:6]
    if call.name != "sendto":  # msg_name leads a msghdr, and a msghdr leads an mmsghdr
        pointer, size = struct.unpack("QI", call.read(call.args[1], 12))
    return read_address(call, pointer, size) if pointer and size else None


def _mute(udp: socket.socket) -> socket.socket:
    """Programs make UDP sockets just to ask about interfaces, so they get one that can neither
    send nor receive. Neither change can be undone, and the first address named is reported."""
    with suppress(OSError):  # ENOTCONN, yet it takes effect: inet_shutdown() sets sk_shutdown
        udp.shutdown(socket.SHUT_WR)
    drop_all = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))
    program = struct.pack("HP", 1, ctypes.addressof(drop_all))
    udp.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
    udp.setsockopt(socket.SOL_SOCKET, _SO_LOCK_FILTER, 1)
    return udp

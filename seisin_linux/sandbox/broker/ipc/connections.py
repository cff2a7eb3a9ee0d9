"""connect(2), bind(2) and listen(2). The floor grants no port, as its rules ignore the address."""

import errno
import os
import socket
from collections.abc import Callable

from ....linux import raw, sock_diag
from ....policy.rules.network.connections import (
    OWN_SERVER,
    Endpoint,
    Surroundings,
    judge_connection,
    may_serve,
)
from ....policy.rules.verdict import Verdict
from ...seccomp import AF_UNIX
from ..call import CONTINUE, Call, Denied
from ..gate import Gate, LeftToLandlock
from .addresses import AF_UNSPEC, Address, read_address
from .sockets import PROTOCOL, socket_protocol
from .unix import Unix

_PROXY_IP = bytes((127, 0, 0, 1))
_LOOPBACK_IPS = (_PROXY_IP, bytes(15) + b"\1")
_DISCARD_PORT = 9
_NO_BINDING = Verdict(False, "unlisted")


class Connections:
    def __init__(self, gate: Gate, control: str, proxy_port: int | None):
        self.gate = gate
        self._proxy_port = proxy_port
        self._own: set[int] = set()
        self._on_loopback: set[int] = set()  # those that we bound there, and that may listen
        self._surroundings = Surroundings(serves_port=self.serves_port)
        self.unix = Unix(gate, control, self._own)

    def handlers(self) -> dict[str, Callable[[Call], int]]:
        return {"connect": self.connect, "bind": self.bind, "listen": self.listen}

    def is_backed(self) -> bool:
        """The address can change after we have read it, so Landlock must check every kind."""
        return self.gate.plan.features.named_sockets

    def connect(self, call: Call) -> int:
        address = read_address(call, *call.args[1:3])
        protocol = socket_protocol(call, call.args[0])
        if address.family == AF_UNIX and protocol == "UNIX":
            return self.unix.connect(call, address, lambda to, held: self._dial(call, to, held))
        if not address.ip or protocol not in ("TCP", "UDP"):
            if self.is_backed():
                return CONTINUE
            if address.family in (AF_UNSPEC, socket.AF_NETLINK):  # neither reaches anyone
                return self._dial(call, address.raw, None)
            raise Denied(errno.EAFNOSUPPORT if protocol else errno.ENOTSOCK, "")
        verdict = self._judge(address)
        if protocol == "UDP":
            # Resolvers connect without sending, to sort the addresses of a name.
            if verdict.allowed or address.port in (0, _DISCARD_PORT):
                raise Denied(errno.ENETUNREACH, "UDP")
            self.gate.deny(call, "network", "connect", str(address), PROTOCOL)
        if verdict.allowed:
            return self._dial(call, address.raw, None)
        if verdict.reason == "unlisted" and self._may_be_starting(address.port):
            raise Denied(errno.ECONNREFUSED, "nobody listens")
        if self.is_backed() and self.gate.kernel_sees("network"):
            raise LeftToLandlock
        self.gate.deny(call, "network", "connect", str(address), verdict)

    def _judge(self, address: Address) -> Verdict:
        if (address.ip, address.port) == (_PROXY_IP, self._proxy_port):
            return OWN_SERVER
        endpoint = Endpoint(host=address.host, port=address.port, direct=True)
        return judge_connection(self.gate.rules, endpoint, self._surroundings)

    def serves_port(self, port: int) -> bool:
        """Does the run listen on this port, and nobody else?"""
        servers = _listeners(port)
        return servers <= self._own if servers else False

    def _may_be_starting(self, port: int) -> bool:
        """A client that polls for the run's own server is not denied while that starts."""
        if not self.gate.rules.role.local_binding:
            return False
        servers = _listeners(port)
        return servers is not None and servers <= self._own

    def _dial(self, call: Call, address: bytes, held: int | None) -> int:
        """Connect the caller's own socket to our copy of the address."""
        fds = [] if held is None else [held]
        try:
            if not self.gate.plan.features.getfd or self.gate.is_nested(call):
                raise LeftToLandlock
            fds.append(call.socket(call.args[0]))
            call.confirm()
        except BaseException:
            for fd in fds:
                os.close(fd)
            raise
        # Always in a thread: the caller can clear O_NONBLOCK at any moment.
        return self.gate.waiting.answer_later(
            call, lambda: raw.checked(raw.libc.connect(fds[-1], address, len(address))), *fds
        )

    def bind(self, call: Call) -> int:
        address = read_address(call, *call.args[1:3])
        if address.family == AF_UNIX:
            return self.unix.bind(call, address)
        protocol = socket_protocol(call, call.args[0])
        if not address.ip or protocol not in ("TCP", "UDP"):
            return CONTINUE
        # Clients bind to port 0 to choose a source or to probe for IPv6. listen(2) is the gate.
        if address.port and protocol == "UDP":
            self.gate.deny(call, "network", "bind", str(address), PROTOCOL)
        if address.port and not self.gate.rules.role.local_binding:
            if self.gate.plan.features.ports and self.gate.kernel_sees("network"):
                return CONTINUE
            self.gate.deny(call, "network", "bind", str(address), _NO_BINDING)
        fd = call.socket(call.args[0])
        try:
            call.confirm()
            result = raw.checked(raw.libc.bind(fd, address.raw, len(address.raw)))
            # Kept here, as getsockname(2) also shows loopback for a socket that connected there.
            self._on_loopback.discard(inode := os.fstat(fd).st_ino)
            if address.ip in _LOOPBACK_IPS and may_serve(self.gate.rules):
                self._on_loopback.add(inode)
            return result
        finally:
            os.close(fd)

    def listen(self, call: Call) -> int:
        """Landlock ignores it, and on an unbound socket it takes a port."""
        fd = call.socket(call.args[0])
        try:
            server = socket.socket(fileno=fd)
        except OSError:
            os.close(fd)
            raise
        try:
            if self._may_listen(server):
                call.confirm()
                self._own.add(os.fstat(fd).st_ino)
                raw.checked(raw.libc.listen(fd, call.args[1] & 0x7FFFFFFF))
                # Below ABI 4, a bind that was continued earlier may have moved it meanwhile.
                if self._may_listen(server):
                    return 0
                server.shutdown(socket.SHUT_RDWR)
            host, port = server.getsockname()[:2]
            target = f"[{host}]:{port}" if ":" in str(host) else f"{host}:{port}"
            self.gate.deny(call, "network", "bind", target, _NO_BINDING)
        finally:
            server.close()

    def _may_listen(self, server: socket.socket) -> bool:
        if server.family == AF_UNIX or self.gate.rules.role.local_binding:
            return True
        was_bound_here = os.fstat(server.fileno()).st_ino in self._on_loopback
        return was_bound_here and server.getsockname()[0] in ("127.0.0.1", "::1")


def _listeners(port: int) -> set[int] | None:
    """The sockets that listen on a port; None if this kernel cannot tell."""
    try:
        return sock_diag.tcp_listeners(port)
    except OSError:
        return None

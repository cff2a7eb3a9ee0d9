"""Unix sockets: a run reaches its own, its control socket, and those that the policy lists."""

import errno
import os
import stat
import struct
from collections.abc import Callable

from ....linux import raw, sock_diag
from ....policy.rules.network.connections import OWN_SERVER, UnixSocket, judge_connection
from ....policy.rules.verdict import Verdict
from ...seccomp import AF_UNIX
from ..call import CONTINUE, Call, Denied, signed
from ..gate import Gate, LeftToLandlock
from ..resolve import Place, resolve
from ..write_hook import Effect
from .addresses import Address


class Unix:
    def __init__(self, gate: Gate, control: str, own: set[int]):
        self.gate = gate
        self._control = control
        self._own = own  # inodes of the sockets that the run has bound or listens on

    def connect(
        self, call: Call, address: Address, dial: Callable[[bytes, int | None], int]
    ) -> int:
        """`dial` connects the caller's socket to an address of ours, and closes a descriptor."""
        features = self.gate.plan.features
        if address.is_abstract:
            if self._judge(str(address)).allowed:
                return dial(address.raw, None)  # Landlock's scope has no exceptions
            self._check(call, address, str(address), name=address.name)
            return CONTINUE if features.named_sockets else dial(address.raw, None)
        with resolve(call, raw.AT_FDCWD, str(address), True) as named, named.pinned() as file:
            if not file.info or file.kind != stat.S_IFSOCK:
                raise Denied(errno.ECONNREFUSED, "not a socket")
            listed = self._judge(file.path).allowed
            if not listed:
                self._check(
                    call, address, file.path, file=sock_diag.file_id(file.fd, file.info.st_ino)
                )
            if features.named_sockets and (not listed or file.path == self._control):
                return CONTINUE
            file.confirm()
            held = os.dup(file.fd)
        return dial(struct.pack("H", AF_UNIX) + b"/proc/self/fd/%d\0" % held, held)

    def _judge(self, address: str) -> Verdict:
        """The policy's answer. `_check` then finds out whether the run itself listens there."""
        if address == self._control:
            return OWN_SERVER
        return judge_connection(self.gate.rules, UnixSocket(address))

    def _check(
        self,
        call: Call,
        address: Address,
        target: str,
        name: bytes | None = None,
        file: bytes | None = None,
    ) -> None:
        """Returns only if the socket behind the name is the run's own."""
        backed = self.gate.plan.features.named_sockets
        if backed and self.gate.kernel_sees("socket"):
            raise LeftToLandlock
        try:
            servers = sock_diag.unix_listeners(name=name, file=file)
        except OSError:
            if backed:
                raise LeftToLandlock from None
            self.gate.deny(call, "socket", "connect", target, Verdict(False, "unreadable"))
        if not servers:  # nobody listens, or it is a datagram socket
            if backed:
                self.explain_send(call, address)
                raise LeftToLandlock
            raise Denied(errno.ECONNREFUSED, "nobody listens")
        if not servers <= self._own:
            code = errno.EPERM if address.is_abstract else errno.EACCES
            self.gate.deny(call, "socket", "connect", target, self._judge(target), code=code)

    def explain_send(self, call: Call, address: Address) -> None:
        """Report a datagram that Landlock is about to deny, where no tracer in the kernel will."""
        if self.gate.kernel_sees("socket") or not self.gate.plan.features.named_sockets:
            return
        target, file = str(address), None
        if not address.is_abstract:
            with resolve(call, raw.AT_FDCWD, target, True) as place:
                if not place.info or self._judge(place.path).allowed:
                    return
                target, file = place.path, sock_diag.file_id(place.fd, place.info.st_ino)
        if not sock_diag.unix_listeners(name=address.name, file=file, any_state=True) <= self._own:
            code = errno.EPERM if address.is_abstract else errno.EACCES
            self.gate.deny(call, "socket", "connect", target, self._judge(target), code=code)

    def bind(self, call: Call, address: Address) -> int:
        """Continuing is safe whatever the address becomes: a port is useless without listen(2)."""
        gate = self.gate
        link = os.readlink(f"/proc/{call.tid}/fd/{signed(call.args[0])}")
        if link.startswith("socket:["):
            self._own.add(int(link[8:-1]))
        if address.is_abstract:
            return CONTINUE
        with resolve(call, raw.AT_FDCWD, str(address), False) as place:
            if place.info or place.slash:
                return CONTINUE
            granted = gate.is_left_to_floor(place, entry=True)
            if not granted and (verdict := gate.objection("write", place)):
                gate.deny_or_defer(call, "write", place.path, verdict)
            gate.hook.before(place.path, Effect.ENTRY)
            if granted or not gate.plan.features.getfd:
                return CONTINUE
            gate.begin(call, place, creates=True)
            _bind_at(call, place)
        return 0


def _bind_at(call: Call, place: Place) -> None:
    """There is no bindat(2). getsockname(2) will show this name, not the caller's."""
    name = struct.pack("H", AF_UNIX) + os.fsencode(f"/proc/self/fd/{place.fd}/{place.name}\0")
    socket = call.socket(call.args[0])
    try:
        call.confirm()
        raw.checked(raw.libc.bind(socket, name, len(name)))
    finally:
        os.close(socket)

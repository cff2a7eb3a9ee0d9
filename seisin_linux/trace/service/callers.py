"""Who is calling, and which processes they may have traced.

Both are held by pidfd. A pid is trusted only while its pidfd shows the process alive, so a number
that is reused in between names nobody.
"""

import errno
import select
import socket
import struct
from typing import NamedTuple

from ...base.errors import Refusal
from ...linux import raw

MAX_GENERATIONS = 8
_SO_PEERPIDFD = 77  # Linux 6.5


class Caller(NamedTuple):
    uid: int
    pid: int
    pidfd: int


def identify(connection: socket.socket) -> Caller:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    pid, uid, _ = struct.unpack("=iII", credentials)
    try:
        return Caller(uid, pid, connection.getsockopt(socket.SOL_SOCKET, _SO_PEERPIDFD))
    except OSError as error:
        if error.errno != errno.ENOPROTOOPT:
            raise
    # Should the pid be reused before this, the check of the user still holds.
    return Caller(uid, pid, raw.pidfd_open(pid))


def require_own_descendant(caller: Caller, pidfd: int) -> None:
    try:
        own = _is_own_descendant(caller, pidfd)
    except (OSError, KeyError, ValueError):  # not a pidfd, or of a process that is gone
        own = False
    if not own:
        cause = "the tracer service traces only the caller's own descendants, of the same user"
        raise Refusal(cause, "start the command from the process that asks")


def _is_own_descendant(caller: Caller, pidfd: int) -> bool:
    pid = int(_fields(f"/proc/self/fdinfo/{pidfd}")[b"Pid"])
    for _ in range(MAX_GENERATIONS):
        status = _fields(f"/proc/{pid}/status")
        if {int(uid) for uid in status[b"Uid"].split()} != {caller.uid}:
            return False
        pid = int(status[b"PPid"])
        if pid == caller.pid:
            return _are_alive(pidfd, caller.pidfd)
    return False


def _fields(path: str) -> dict[bytes, bytes]:
    with open(path, "rb") as file:
        return {name: value for name, _, value in (line.partition(b":") for line in file)}


def _are_alive(*pidfds: int) -> bool:
    ended = select.poll()
    for pidfd in pidfds:
        ended.register(pidfd, select.POLLIN)
    return not ended.poll(0)

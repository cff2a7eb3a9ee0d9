"""Find the socket behind a port or a path, and the run that holds it."""

import contextlib
import os
import socket
from typing import Any

import psutil

from ..linux.sock_diag import tcp_listeners

_TCP_CLOSE, _TCP_LISTEN = 7, 10  # a bound datagram socket counts as closed
_MINOR_BITS = 20


def port_inodes(port: int) -> set[int]:
    """The sockets that listen on a TCP port."""
    with contextlib.suppress(OSError):
        return tcp_listeners(port)
    # sock_diag is a module, which a small machine may lack.
    rows = _table("tcp") + _table("tcp6")
    suffix = f":{port:04X}"
    return {int(r[9]) for r in rows if r[1].endswith(suffix) and int(r[3], 16) == _TCP_LISTEN}


def socket_inodes(address: str) -> set[int]:
    """The unix sockets that are bound to a path or to an `@name`."""
    named = {int(row[6]) for row in _table("unix", 7) if row[7:] == [address] and row[6].isdigit()}
    if named or address.startswith("@"):
        return named
    try:
        file = os.stat(address)
    except OSError:
        return set()
    # It was bound by a relative name, or moved since: only sock_diag knows its file.
    wanted = file.st_ino & 0xFFFFFFFF, os.major(file.st_dev) << _MINOR_BITS | os.minor(file.st_dev)
    return {
        each["udiag_ino"]
        for each in _bound_sockets()
        if (vfs := each.get_attr("UNIX_DIAG_VFS"))
        and (vfs["udiag_vfs_ino"], vfs["udiag_vfs_dev"]) == wanted
    }


def holds(inodes: set[int], *, reaper: int, supervisor: int) -> bool:
    """Is one of the sockets open in this run?"""
    if not inodes:
        return False
    links = {f"socket:[{inode}]" for inode in inodes}
    try:
        members = [process.pid for process in psutil.Process(reaper).children(recursive=True)]
    except psutil.Error:
        return False
    return any(links & _descriptors(pid) for pid in (*members, supervisor))


def _descriptors(pid: int) -> set[str]:
    found = set()
    with contextlib.suppress(OSError):
        for name in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                found.add(os.readlink(f"/proc/{pid}/fd/{name}"))
    return found


def _bound_sockets() -> list[Any]:
    from pyroute2 import DiagSocket, NetlinkError

    try:
        with DiagSocket() as kernel:
            kernel.bind()
            return list(kernel.get_sock_stats(socket.AF_UNIX, 1 << _TCP_LISTEN | 1 << _TCP_CLOSE))
    except (OSError, NetlinkError):
        return []


def _table(name: str, splits: int = -1) -> list[list[str]]:
    try:
        with open(f"/proc/net/{name}", "rb") as file:
            lines = os.fsdecode(file.read()).split("\n")[1:-1]
    except OSError:
        return []
    return [line.split(maxsplit=splits) for line in lines]

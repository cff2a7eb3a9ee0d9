"""Which socket is behind a port or a name, from sock_diag(7).

A verdict waits for these answers, so they are read by hand: pyroute2 takes 300 ms to import.
"""

import os
import socket
import struct
from collections.abc import Iterator

from .processes import read_proc

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_DUMP_REQUEST = 0x301
_NLMSG_ERROR, _NLMSG_DONE = 2, 3
_TCP_LISTEN = 10
_UNIX_DIAG_NAME, _UNIX_DIAG_VFS = 0, 1
_UDIAG_SHOW_NAME_AND_VFS = 0b11


def _dump(request: bytes) -> Iterator[bytes]:
    link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG)
    try:
        header = struct.pack("IHH8x", 16 + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_DUMP_REQUEST)
        link.send(header + request)
        while data := link.recv(1 << 16):
            at = 0
            while at < len(data):
                size, kind, status = struct.unpack_from("IH10xi", data, at)
                if kind in (_NLMSG_ERROR, _NLMSG_DONE):
                    if status < 0:
                        raise OSError(-status, "sock_diag is not available")
                    return
                yield data[at + 16 : at + size]
                at += (size + 3) & ~3
    finally:
        link.close()


def tcp_listeners(port: int) -> set[int]:
    """The inodes of the sockets that listen on a port, at any address."""
    return {
        struct.unpack_from("I", message, 68)[0]
        for family in (socket.AF_INET, socket.AF_INET6)
        for message in _dump(struct.pack("BBxxI48x", family, socket.IPPROTO_TCP, 1 << _TCP_LISTEN))
        if struct.unpack_from("!H", message, 4)[0] == port
    }


def file_id(fd: int, inode: int) -> bytes:
    """A `struct unix_diag_vfs`. The device matters: a socket of another network namespace is not
    listed, so one of the run's own with the same inode number would pass for it.

    It comes from the mount, as btrfs and overlayfs show stat(2) another.
    """
    mount = read_proc(f"/proc/self/fdinfo/{fd}").partition(b"mnt_id:")[2].split()[0]
    with open("/proc/self/mountinfo", "rb") as mounts:
        row = next((line.split() for line in mounts if line.startswith(mount + b" ")), None)
    device = os.makedev(*map(int, row[2].split(b":"))) if row else os.fstat(fd).st_dev
    return struct.pack("II", inode & 0xFFFFFFFF, os.major(device) << 20 | os.minor(device))


def unix_listeners(
    *, name: bytes | None = None, file: bytes | None = None, any_state: bool = False
) -> set[int]:
    """The inodes of the sockets that listen on an abstract name, or on a `file_id`."""
    states = 0xFFFFFFFF if any_state else 1 << _TCP_LISTEN
    request = struct.pack("B3xIII8x", socket.AF_UNIX, states, 0, _UDIAG_SHOW_NAME_AND_VFS)
    wanted = (_UNIX_DIAG_NAME, name) if file is None else (_UNIX_DIAG_VFS, file)
    found = set()
    for message in _dump(request):
        at = 16
        while at < len(message):
            size, kind = struct.unpack_from("HH", message, at)
            value = message[at + 4 : at + size]
            if (kind, value) == wanted:
                found.add(struct.unpack_from("I", message, 4)[0])
            at += (size + 3) & ~3
    return found

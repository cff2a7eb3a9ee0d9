"""Turns the kernel's records into denials."""

import errno
import os
import socket
import struct
import sys
import time
from typing import NamedTuple

from ..base.terms import Action, Kind
from . import layout
from .calls import call_names
from .resolve import TypedPaths, is_unnamed, on_two_file_systems, was_there
from .tracer import Denial

# Landlock's rights, as <linux/landlock.h> numbers them.
_FS_READING = 0b1101  # EXECUTE, READ_FILE, READ_DIR
_FS_REMOVING = 0b11 << 4
_FS_MAKING = 0x1FC0  # MAKE_CHAR up to MAKE_SYM
_FS_REFER = 1 << 13
_FS_RESOLVE_UNIX = 1 << 16
_NET_BINDING = 0b0101  # BIND_TCP, BIND_UDP

_AT_SYMLINK_FOLLOW = 0x400
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_OPENS = ("open", "openat", "openat2")
_EXECS = ("execve", "execveat")
_FOLLOWING = (*_OPENS, *_EXECS, "creat", "truncate")
_NAMES = call_names()
_ENCODING = sys.getfilesystemencoding()


class _Caller(NamedTuple):
    """All of a record but its time and text. A burst repeats a few of these, so they are cached."""

    type: int
    kind: Kind
    action: Action
    syscall: str
    errno: str
    pid: int
    tid: int
    comm: str
    certain: bool
    follow: bool  # the call follows a symlink in its (first) path's last place
    access: int


class Decoder:
    """Keeps each CPU's latest denial, because the kernel counts its repeats apart from the ring."""

    def __init__(self) -> None:
        self._latest: dict[int, Denial | None] = {}
        self._counted = [0] * (layout.NO_SLOT + 1)

    def decode(self, records: bytes, folded: tuple[int, ...] = ()) -> list[Denial]:
        """Raises ValueError if `records` is not what bpf/event.h describes."""
        denials: list[Denial] = []
        try:
            self._read(records, denials)
        except (IndexError, KeyError, struct.error) as error:
            raise ValueError("a malformed ring record") from error
        for slot in self._latest if folded else ():
            if slot < len(folded) and folded[slot] > self._counted[slot]:
                self._add_repeats(slot, folded[slot], time.time_ns() // 1_000_000, denials)
        return denials

    def _read(self, records: bytes, denials: list[Denial]) -> None:
        # The hot loop: names are local, and the commonest record is read in line.
        unpack, head, new = layout.ENTRY.unpack_from, layout.ENTRY.size, tuple.__new__
        latest, counted, resolver = self._latest, self._counted, TypedPaths()
        boot = time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        callers: dict[bytes, _Caller] = {}
        paths: tuple[str, str | None] | None
        offset, size = 0, len(records)
        while offset < size:
            length, since_boot, folded, slot, identity = unpack(records, offset)
            end = offset + layout.RING_HEADER + length
            text = records[offset + head : end]
            offset = (end + 7) & ~7
            at = (boot + since_boot) // 1_000_000
            if folded > counted[slot]:
                self._add_repeats(slot, folded, at, denials)
            caller = callers.get(identity) or callers.setdefault(identity, _caller(identity))
            form, kind, action, syscall, error, pid, tid, comm, certain, follow, _ = caller
            if form == layout.RECORD_FILE:
                path, _, typed = text.decode(_ENCODING, "surrogateescape").partition("\0")
                if typed:
                    path = f"{path}/{typed[:-1].rstrip('/').rpartition('/')[2]}"
                paths = None if typed and follow and was_there(path, at) else (path or "/", None)
            else:
                paths = _paths(caller, text, resolver)
            latest[slot] = None
            if paths:
                fields = (at, kind, action, syscall, error, *paths, pid, tid, comm, 1, certain)
                latest[slot] = denial = new(Denial, fields)
                denials.append(denial)

    def _add_repeats(self, slot: int, folded: int, at: int, denials: list[Denial]) -> None:
        repeats, self._counted[slot] = folded - self._counted[slot], folded
        first = self._latest.get(slot)
        if first is None:
            return
        if denials and denials[-1] is first:
            denials[-1] = first._replace(count=1 + repeats)
        else:
            denials.append(first._replace(at=at, count=repeats))


def _caller(identity: bytes) -> _Caller:
    pid, tid, access, flags, number, form, error, nested, name = layout.IDENTITY.unpack(identity)
    syscall = _NAMES.get(number) or f"syscall_{number}"
    what: tuple[Kind, Action, str]
    if form == layout.RECORD_EXIT:
        reads = syscall in _EXECS or (syscall in _OPENS and not flags & _WRITING)
        what = ("file", "read" if reads else "write", errno.errorcode[error])
    else:
        what = _landlock_denial(form, syscall, access)
    # A sandbox that the agent made for itself denies more than the policy does.
    certain = form != layout.RECORD_EXIT and not (nested and what[0] == "file")
    follow = syscall in _FOLLOWING or (syscall == "linkat" and bool(flags & _AT_SYMLINK_FOLLOW))
    comm = os.fsdecode(name.partition(b"\0")[0])
    kind, action, error_name = what
    return _Caller(form, kind, action, syscall, error_name, pid, tid, comm, certain, follow, access)


def _landlock_denial(form: int, syscall: str, access: int) -> tuple[Kind, Action, str]:
    """Kind, action and errno."""
    if form == layout.RECORD_SIGNAL:
        return "signal", "signal", "EPERM"
    if form == layout.RECORD_ABSTRACT:
        return "socket", "connect", "EPERM"
    if form == layout.RECORD_NETWORK:
        return "network", "bind" if access & _NET_BINDING else "connect", "EACCES"
    if form == layout.RECORD_MOVE:
        is_link = syscall.startswith("link")
        across = _would_gain(access) if is_link else not access & (_FS_REMOVING | _FS_MAKING)
        return "file", "write", "EXDEV" if across else "EACCES"
    if access & _FS_RESOLVE_UNIX:
        return "socket", "connect", "EACCES"
    if not access:  # a change of mounts, which no right allows
        return "file", "write", "EPERM"
    return "file", "write" if access & ~_FS_READING else "read", "EACCES"


def _would_gain(access: int) -> bool:
    """Where a move would give a file new rights, Landlock names all that its source lacks."""
    return bool(access & ~(_FS_REMOVING | _FS_MAKING | _FS_REFER))


def _paths(caller: _Caller, text: bytes, resolver: TypedPaths) -> tuple[str, str | None] | None:
    """A denial's `path` and `other`; None if the call failed for a reason that is not Landlock."""
    if caller.type == layout.RECORD_NETWORK:
        return _address(text), None
    if caller.type == layout.RECORD_ABSTRACT:
        return "@" + os.fsdecode(text), None
    if caller.type == layout.RECORD_SIGNAL:
        return str(int.from_bytes(text[:4], sys.byteorder)), None
    parts = text.decode(_ENCODING, "surrogateescape").split("\0")
    source = resolver.real(parts[0], parts[1], caller.pid, caller.follow)
    if len(parts) < 5:
        return None if is_unnamed(source) else (source, None)
    destination = resolver.real(parts[2], parts[3], caller.pid, False)
    if caller.type == layout.RECORD_MOVE:
        return _corrected(source, destination, parts[4], caller.access)
    if caller.errno == "EXDEV" and on_two_file_systems(source, destination):
        return None
    return source, destination


def _corrected(source: str, destination: str, folder: str, access: int) -> tuple[str, str]:
    """Links may have changed since the call. Landlock's word on the refusing folder stands."""
    source_folder, _, source_name = source.rpartition("/")
    destination_folder, _, destination_name = destination.rpartition("/")
    if folder in (source_folder, destination_folder, source):
        return source, destination
    if _would_gain(access) or not access & _FS_MAKING:
        return f"{folder}/{source_name}", destination
    if source_folder == destination_folder:
        source = f"{folder}/{source_name}"
    return source, f"{folder}/{destination_name}"


def _address(sockaddr: bytes) -> str:
    port = int.from_bytes(sockaddr[2:4], "big")
    if int.from_bytes(sockaddr[:2], sys.byteorder) == socket.AF_INET6:
        return f"[{socket.inet_ntop(socket.AF_INET6, sockaddr[8:24])}]:{port}"
    return f"{socket.inet_ntop(socket.AF_INET, sockaddr[4:8])}:{port}"

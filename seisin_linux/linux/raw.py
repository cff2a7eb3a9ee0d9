"""The system calls that Python lacks. Names are spelt as in C, so the man pages apply."""

import ctypes
import errno
import os
import stat
import struct
from collections.abc import Iterable

from .syscalls import NR

AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW = 0x100
AT_REMOVEDIR = 0x200
AT_SYMLINK_FOLLOW = 0x400
AT_EMPTY_PATH = 0x1000
RENAME_NOREPLACE = 1
RENAME_EXCHANGE = 2
RESOLVE_NO_MAGICLINKS = 0x02
RESOLVE_NO_SYMLINKS = 0x04
RESOLVE_IN_ROOT = 0x10
CLONE_FS = 0x200
MAP_SHARED = 1
MAX_LINKS = 40  # the kernel's MAXSYMLINKS

PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
PR_GET_SECCOMP = 21
PR_CAPBSET_DROP = 24
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38

libc = ctypes.CDLL(None, use_errno=True)
_syscall = libc["syscall"]
_syscall.restype = ctypes.c_long
_word = ctypes.c_long


def checked(result: int) -> int:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result


def syscall(name: str, *arguments: object) -> int:
    # ctypes would pass an int as 32 bits, and leave the register's upper half to chance.
    return checked(_syscall(NR[name], *[_word(a) if type(a) is int else a for a in arguments]))


def prctl(option: int, value: int = 0) -> int:
    return checked(libc.prctl(option, _word(value), _word(0), _word(0), _word(0)))


_HOW_SIZE = _word(24)
_OPENAT2 = NR["openat2"]
_pack_how = struct.Struct("QQQ").pack


def openat2(dirfd: int, path: str, flags: int, resolve: int) -> int:
    how = _pack_how(flags | os.O_CLOEXEC, 0, resolve)
    return checked(_syscall(_OPENAT2, dirfd, os.fsencode(path), how, _HOW_SIZE))


def open_real(path: str, flags: int = 0) -> int:
    """An O_PATH descriptor, or ELOOP if a symlink is on the way."""
    try:
        return openat2(AT_FDCWD, path, os.O_PATH | flags, RESOLVE_NO_SYMLINKS)
    except OSError as error:
        if error.errno != errno.ENOSYS:  # as inside a run, below ABI 3
            raise
    fd = os.open(path, os.O_PATH | os.O_NOFOLLOW | flags)
    if stat.S_ISLNK(os.fstat(fd).st_mode) or os.readlink(f"/proc/self/fd/{fd}") != path:
        os.close(fd)
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
    return fd


def pidfd_open(pid: int) -> int:
    """`os` lacks it in a Python that was built against old kernel headers, as conda's is."""
    return syscall("pidfd_open", pid, 0)


def memfd_create(name: str) -> int:
    """`os` lacks it in a Python that was built against an old C library."""
    return syscall("memfd_create", name.encode(), 1)  # MFD_CLOEXEC


def signalfd(signals: Iterable[int]) -> int:
    mask = sum(1 << (number - 1) for number in signals)
    return checked(libc.signalfd(-1, struct.pack("Q120x", mask), os.O_CLOEXEC))


def map_shared(fd: int, offset: int, length: int, protection: int) -> int:
    """The address of a new mapping. Python's `mmap` gives none for memory that is read-only."""
    return syscall("mmap", 0, length, protection, MAP_SHARED, fd, offset)


def unmap(address: int, length: int) -> None:
    syscall("munmap", address, length)


def mount_id(fd: int) -> int:
    statx = ctypes.create_string_buffer(256)
    syscall("statx", fd, b"", AT_EMPTY_PATH, 0x1000, statx)  # STATX_MNT_ID
    return int(struct.unpack_from("Q", statx, 144)[0])

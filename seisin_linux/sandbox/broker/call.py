"""One trapped call, and the process that waits for its answer. See seccomp_unotify(2)."""

import ctypes
import errno
import fcntl
import os
import resource
import struct

from ...linux import raw
from ...linux.processes import read_proc
from ...linux.syscalls import NR

NOTIF_RECV = 0xC0502100
NOTIF_SEND = 0xC0182101
NOTIF_ID_VALID = 0x40082102
NOTIF_ADDFD = 0x40182103
NOTIF_SET_FLAGS = 0x40082104
NOTIFICATION = struct.Struct("QI4xiI8x6Q")  # id, tid, nr, arch, args
_RESPONSE = struct.Struct("QqiI")
_ADDFD = struct.Struct("QIIII")
_FLAG_CONTINUE = 1
PATH_MAX = 4096
_PAGE = 4096  # larger pages are multiples of it

# What a handler returns instead of a result.
CONTINUE = -1  # the kernel runs the call, and Landlock decides
CHECKED = -3  # the kernel runs the call: it was judged by its registers, which cannot change
LATER = -2  # a thread will answer


class Unreadable(Exception):
    """The caller's memory is closed to us: it is not dumpable, or Yama says no."""


class Denied(OSError):
    """Ends a handler: the call fails, and is not continued."""


def status_field(status: bytes, name: bytes) -> bytes:
    """One value from the text of /proc/TID/status."""
    return status.partition(b"\n%b:\t" % name)[2].partition(b"\n")[0]


def signed(value: int) -> int:
    """The kernel reads an `int` argument from the lower half of its register."""
    value &= 0xFFFFFFFF
    return value - (1 << 32) if value >> 31 else value


class Memory:
    """Copies from a caller, through one buffer. Only the broker's own thread may use it."""

    def __init__(self) -> None:
        self._buffer = ctypes.create_string_buffer(1 << 16)
        self._view = memoryview(self._buffer).cast("B")
        self._local = (ctypes.c_uint64 * 2)(ctypes.addressof(self._buffer), len(self._buffer))
        self._remote = (ctypes.c_uint64 * 2)()
        self._one, self._zero = ctypes.c_ulong(1), ctypes.c_ulong(0)

    def read(self, tid: int, address: int, size: int) -> bytes:
        self._remote[0], self._remote[1] = address, size
        one = self._one
        got = raw.libc.process_vm_readv(tid, self._local, one, self._remote, one, self._zero)
        if got == size:
            return self._view[:size].tobytes()
        if got < 0 and ctypes.get_errno() in (errno.EPERM, errno.EACCES, errno.ENOSYS):
            raise Unreadable
        raise OSError(errno.EFAULT, "bad address")


class Call:
    __slots__ = ("acted", "args", "entry", "id", "listener", "memory", "name", "observed", "tid")

    def __init__(
        self, listener: int, memory: Memory, id: int, tid: int, name: str, args: list[int]
    ):
        self.listener = listener
        self.memory = memory
        self.id = id
        self.tid = tid
        self.name = name
        self.args = args
        self.observed = False
        self.acted = False
        # If the shortcut has resolved this open's path: the folder, which we must close, and the
        # last name.
        self.entry: tuple[int, str] | None = None

    def read(self, address: int, size: int) -> bytes:
        return self.memory.read(self.tid, address, size) if size else b""

    def text(self, address: int) -> str:
        """A string of at most PATH_MAX bytes. It may end just before a page that is not mapped."""
        data = self.read(address, min(256, _PAGE - address % _PAGE))
        while (end := data.find(0)) < 0 and len(data) < PATH_MAX:
            at = address + len(data)
            data += self.read(at, _PAGE - at % _PAGE)
        if not 0 <= end < PATH_MAX:
            raise OSError(errno.ENAMETOOLONG, "name too long")
        return os.fsdecode(data[:end])

    def write(self, address: int, data: bytes) -> None:
        source = ctypes.create_string_buffer(data)
        local = struct.pack("PN", ctypes.addressof(source), len(data))
        self.confirm()
        raw.syscall(
            "process_vm_writev", self.tid, local, 1, struct.pack("PN", address, len(data)), 1, 0
        )

    def status(self, field: bytes) -> bytes:
        return status_field(read_proc(f"/proc/{self.tid}/status"), field)

    def pid(self) -> int:
        return int(self.status(b"Tgid"))

    def socket(self, fd: int) -> int:
        """A descriptor of ours for the caller's own open file."""
        process = raw.pidfd_open(self.pid())
        try:
            return raw.syscall("pidfd_getfd", process, signed(fd), 0)
        except PermissionError:
            raise Unreadable from None
        finally:
            os.close(process)

    def shares_our_root(self) -> bool:
        try:
            return os.path.samefile(f"/proc/{self.tid}/root", "/")
        except OSError:
            return False

    def has_room(self) -> bool:
        """Can the caller get one more descriptor? The kernel checks that before it makes or
        empties a file."""
        folder = f"/proc/{self.tid}/fd"
        try:
            limit = resource.prlimit(self.tid, resource.RLIMIT_NOFILE)[0]
            if limit and not os.path.lexists(f"{folder}/{limit - 1}"):
                return True
            return sum(int(name) < limit for name in os.listdir(folder)) < limit
        except OSError:
            return True  # the handover will tell

    def confirm(self) -> None:
        """Comes before each act: raises unless the caller still waits. If it does, its tid was not
        reused, so all that we read through that tid was the caller's."""
        fcntl.ioctl(self.listener, NOTIF_ID_VALID, struct.pack("Q", self.id))
        self.acted = True

    def give(self, fd: int, cloexec: bool) -> int:
        """Move a descriptor to the caller. Ours is closed before the caller goes on, or a program
        that it writes and then runs would fail with ETXTBSY."""
        try:
            request = _ADDFD.pack(self.id, 0, fd, 0, os.O_CLOEXEC if cloexec else 0)
            return int(fcntl.ioctl(self.listener, NOTIF_ADDFD, bytearray(request)))
        finally:
            os.close(fd)

    def answer(self, result: int, code: int = 0) -> None:
        if result == CONTINUE:
            response = _RESPONSE.pack(self.id, 0, 0, _FLAG_CONTINUE)
        else:
            response = _RESPONSE.pack(self.id, result, -code, 0)
        try:  # noqa: SIM105 (contextlib.suppress costs more than the ioctl)
            fcntl.ioctl(self.listener, NOTIF_SEND, response)
        except FileNotFoundError:
            pass  # the caller was killed


NAMES = {number: name for name, number in NR.items()}

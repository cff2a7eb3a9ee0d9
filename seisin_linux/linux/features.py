"""What this kernel can enforce, found by trying. Every difference between kernels lives here."""

import ctypes
import errno
import os
import struct
from typing import NamedTuple

from ..base.errors import Refusal
from ..base.variables import RUN_ID
from . import raw
from .syscalls import AUDIT_ARCH, MACHINE

# LANDLOCK_ACCESS_FS_*
EXECUTE = 1 << 0
WRITE_FILE = 1 << 1
READ_FILE = 1 << 2
READ_DIR = 1 << 3
MAKE_CHAR = 1 << 6
MAKE_BLOCK = 1 << 11
REFER = 1 << 13
TRUNCATE = 1 << 14
IOCTL_DEV = 1 << 15
RESOLVE_UNIX = 1 << 16

# SECCOMP_FILTER_FLAG_*
NEW_LISTENER = 1 << 3
WAIT_KILLABLE_RECV = 1 << 5
RESTART_BEFORE_RECV = 1 << 6

# What each ABI added: rights on files, rights on ports, and scopes.
_ADDED = {
    1: ((1 << 13) - 1, 0, 0),
    2: (REFER, 0, 0),
    3: (TRUNCATE, 0, 0),
    4: (0, 0b0011, 0),  # BIND_TCP, CONNECT_TCP
    5: (IOCTL_DEV, 0, 0),
    6: (0, 0, 0b11),  # ABSTRACT_UNIX_SOCKET, SIGNAL
    9: (RESOLVE_UNIX, 0, 0),
    10: (0, 0b1100, 0),  # BIND_UDP, CONNECT_SEND_UDP
}

_NO_LANDLOCK = {
    errno.ENOSYS: (
        "Landlock is not built into this kernel",
        "use a kernel built with CONFIG_SECURITY_LANDLOCK=y, such as Debian 12's or Ubuntu 24.04's",
    ),
    errno.EOPNOTSUPP: (
        "Landlock is built in, but was switched off at boot",
        "add `landlock` to the `lsm=` list on the kernel's command line, and reboot",
    ),
}
LANDLOCK_BLOCKED = (
    "Landlock is blocked by a seccomp filter, as a container's is",
    "allow landlock_create_ruleset, landlock_add_rule and landlock_restrict_self in the "
    "container's seccomp profile; Docker 23 and later do",
)
_ALONE = "or pass --no-broker for Landlock alone (folder territories only, no network)"
YAMA = "/proc/sys/kernel/yama/ptrace_scope"
_REMOTE = {b"9p": "9p", b"nfs": "NFS", b"nfs4": "NFS", b"cifs": "CIFS", b"smb3": "SMB"}


class Features(NamedTuple):
    abi: int
    machine: str = MACHINE
    getfd: bool = True  # pidfd_getfd(2), by which the broker reaches a caller's socket
    restart: bool = False  # a trapped call that a signal interrupts starts again, with no EINTR

    @property
    def handled(self) -> tuple[int, int, int]:
        """The fields of `struct landlock_ruleset_attr`: everything that this ABI offers."""
        steps = [added for abi, added in _ADDED.items() if abi <= self.abi]
        return sum(s[0] for s in steps), sum(s[1] for s in steps), sum(s[2] for s in steps)

    @property
    def refer(self) -> bool:
        return self.abi >= 2

    @property
    def truncate(self) -> bool:
        return self.abi >= 3

    @property
    def ports(self) -> bool:
        return self.abi >= 4

    @property
    def device_ioctls(self) -> bool:
        return self.abi >= 5

    @property
    def scopes(self) -> bool:
        return self.abi >= 6

    @property
    def named_sockets(self) -> bool:
        return self.abi >= 9


def detect() -> Features:
    """Refuses where nothing could be enforced."""
    if MACHINE not in AUDIT_ARCH or struct.calcsize("P") != 8:
        raise Refusal(f"this machine ({MACHINE}) is not supported", "use 64-bit x86 or arm64")
    try:
        abi = raw.syscall("landlock_create_ruleset", 0, 0, 1)  # LANDLOCK_CREATE_RULESET_VERSION
    except OSError as error:
        # Container runtimes answer ENOSYS, too, for calls that their profile does not list.
        hidden = error.errno == errno.ENOSYS and is_filtered() and _built_in()
        raise Refusal(
            *(LANDLOCK_BLOCKED if hidden else _NO_LANDLOCK.get(error.errno or 0, LANDLOCK_BLOCKED))
        ) from None
    return Features(abi, MACHINE, getfd=_can_getfd(), restart=restarts_calls())


def restarts_calls() -> bool:
    return knows_filter_flags(NEW_LISTENER | RESTART_BEFORE_RECV)


def knows_filter_flags(flags: int) -> bool:
    """seccomp(2) checks its flags before it reads the filter, so with no filter it installs
    nothing, and answers EINVAL or EFAULT."""
    try:
        raw.syscall("seccomp", 1, flags, 0)  # SECCOMP_SET_MODE_FILTER
    except OSError as error:
        return error.errno == errno.EFAULT
    return False


def is_filtered() -> bool:
    try:
        return raw.prctl(raw.PR_GET_SECCOMP) != 0
    except OSError:
        return False


def _built_in() -> bool:
    """Without the kernel's symbols to say otherwise, the filter is the likelier cause."""
    try:
        with open("/proc/kallsyms", "rb") as symbols:
            text = symbols.read()
    except OSError:
        return True
    return not text or b" landlock_" in text


def _can_getfd() -> bool:
    try:
        own = raw.pidfd_open(os.getpid())
    except OSError:
        return False
    try:
        os.close(raw.syscall("pidfd_getfd", own, own, 0))
    except OSError:
        return False
    finally:
        os.close(own)
    return True


def remote_file_system(path: str) -> str | None:
    """The name of a file system on which a folder's inode, and so its rule, may not last."""
    # Not statfs(2): on 9p it gives the type of the server's own disk.
    try:
        device = os.stat(path).st_dev
        if os.major(device):
            return None
        with open("/proc/self/mountinfo", "rb") as mounts:
            for line in mounts:
                if line.split(b" ")[2] == b"0:%d" % os.minor(device):
                    return _REMOTE.get(line.partition(b" - ")[2].partition(b" ")[0])
    except OSError:
        pass
    return None


def read_setting(path: str) -> str:
    """A value from /proc or /sys; empty where the kernel has none, or hides it."""
    try:
        with open(path) as setting:
            return setting.read().strip()
    except OSError:
        return ""


def read_fork(pid: int) -> None:
    """Read a byte of a fork of this process, as the broker reads a call's arguments."""
    byte = ctypes.create_string_buffer(1)
    local, remote = (struct.pack("PN", at, 1) for at in (ctypes.addressof(byte), id(None)))
    raw.syscall("process_vm_readv", pid, local, 1, remote, 1, 0)


def no_reading(code: int) -> Refusal:
    """Why `read_fork` failed."""
    scope = read_setting(YAMA)
    if scope not in ("2", "3"):
        cause = f"the broker cannot read a command's calls: process_vm_readv: {os.strerror(code)}"
        fix = "allow that call in the container's seccomp or AppArmor profile"
    else:
        cause = f"Yama's ptrace_scope is {scope}, so the broker cannot read a command's calls"
        fix = "sudo sysctl kernel.yama.ptrace_scope=1"
        if scope == "3":  # which the kernel keeps until it reboots
            fix = "set kernel.yama.ptrace_scope=1 in /etc/sysctl.d and reboot"
    return Refusal(cause, f"{fix}, {_ALONE}")


def no_listener(code: int) -> Refusal:
    """Why seccomp(2) gave no listener."""
    if code == errno.EBUSY and RUN_ID in os.environ:
        cause = "this is a run inside a run, and a process can have only one seccomp listener"
        return Refusal(cause, f"start it from outside, {_ALONE}")
    if code == errno.EBUSY and "microsoft" in os.uname().release.lower():
        cause = "WSL's mirrored networking holds the one seccomp listener that a process can have"
        return Refusal(cause, f"set networkingMode=nat in .wslconfig, {_ALONE}")
    if code == errno.EBUSY:
        cause = "another sandbox or run holds the one seccomp listener that a process can have"
        return Refusal(cause, f"start it from outside, {_ALONE}")
    cause = f"this kernel gives no seccomp listener that waits killably ({os.strerror(code)})"
    return Refusal(cause, f"use Linux 5.19 or later with CONFIG_SECCOMP_FILTER, {_ALONE}")

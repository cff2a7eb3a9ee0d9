"""The seccomp filter of a plan: which calls go to the broker, and which are shut.

A trap is not free of side effects. If a signal arrives before the broker has received the call, the
call fails with EINTR, unless the handler has SA_RESTART or the kernel has RESTART_BEFORE_RECV.
Shells do not expect that of kill(2), so signals are trapped as seldom as possible.
"""

import ctypes
import errno
import os
import struct
from collections.abc import Sequence
from typing import NamedTuple

from ..linux import raw
from ..linux.features import NEW_LISTENER, RESTART_BEFORE_RECV, WAIT_KILLABLE_RECV, restarts_calls
from ..linux.syscalls import AUDIT_ARCH, FIRST_UNKNOWN, numbers
from .plan import Plan

ALLOW = 0x7FFF0000
NOTIFY = 0x7FC00000
_ERRNO = 0x00050000
EACCES, EPERM, ENOSYS = (_ERRNO | code for code in (errno.EACCES, errno.EPERM, errno.ENOSYS))

AF_UNIX, AF_INET, AF_INET6, AF_NETLINK = 1, 2, 10, 16
SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_TYPE_MASK = 1, 2, 5, 0xF
MSG_FASTOPEN = 0x20000000
# The flags with which the listener is sent to the supervisor, before anyone could answer a trap.
# Sends are trapped only to report them, so an agent gains nothing by using these.
HANDOVER_FLAGS = 0x80 | 0x800  # MSG_EOR, MSG_CONFIRM
F_SETOWN, F_SETOWN_EX = 8, 15
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

# Attribute ioctls work on a descriptor that is open for reading. The size of each one's argument:
ATTRIBUTE_IOCTLS = {
    0x40086602: 4,  # FS_IOC_SETFLAGS
    0x401C5820: 28,  # FS_IOC_FSSETXATTR
    0x40087602: 4,  # FS_IOC_SETVERSION
    0x40086604: 4,  # EXT4_IOC_SETVERSION
}
_SHUT_IOCTLS = (
    *(0x5412, 0x541C),  # TIOCSTI and TIOCLINUX type into the user's terminal
    *(0x40806685, 0x800C6613),  # verity and encryption lock a file for good
    *(0x50009401, 0x5000940E, 0x5000940F, 0x50009417, 0x50009418, 0x5000943F, 0x4008941A),
    # ^ btrfs makes, removes and freezes subvolumes without asking Landlock
)
_OWNER_IOCTLS = (0x8901, 0x8902)  # FIOSETOWN, SIOCSPGRP

ENTRY_CALLS = (
    *("creat", "openat2", "truncate", "mkdir", "mkdirat", "mknod", "mknodat", "rmdir"),
    *("unlink", "unlinkat", "rename", "renameat", "renameat2"),
    *("link", "linkat", "symlink", "symlinkat"),
)
METADATA_CALLS = (
    *("chmod", "fchmod", "fchmodat", "fchmodat2", "chown", "fchown", "lchown", "fchownat"),
    *("utime", "utimes", "futimesat", "utimensat", "file_setattr"),
    *("setxattr", "lsetxattr", "fsetxattr", "setxattrat"),
    *("removexattr", "lremovexattr", "fremovexattr", "removexattrat"),
)
_SIGNALS_BY_PID = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
# Each takes two instructions for kill(2), and a jump in classic BPF spans at most 255.
MAX_OUTSIDERS = 100

OTHER_ARCH = "32-bit"  # in a table, in place of a name: every call through the 32-bit entry

_LD, _AND, _JEQ, _JGE, _JSET, _RET = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_SECCOMP_SET_MODE_FILTER = 1
_SPEC_ALLOW = 1 << 2


class Test(NamedTuple):
    """A test of one 32-bit word of `struct seccomp_data`. It holds if it does for any value."""

    offset: int
    jump: int
    values: tuple[int, ...]
    mask: int = 0


def _equals(argument: int, value: int, mask: int = 0) -> Test:
    return Test(16 + 8 * argument, _JEQ, (value,), mask)


def _is_one_of(argument: int, values: Sequence[int]) -> Test:
    return Test(16 + 8 * argument, _JEQ, tuple(value & 0xFFFFFFFF for value in values))


def _has(argument: int, bits: int) -> Test:
    return Test(16 + 8 * argument, _JSET, (bits,))


def _is_null(argument: int) -> tuple[Test, Test]:
    return _equals(argument, 0), Test(20 + 8 * argument, _JEQ, (0,))


Clause = tuple[int, *tuple[Test, ...]]  # an action, taken if all its tests hold
Table = dict[str, list[Clause]]  # the first clause that holds decides; with none, a call runs


def table_for(plan: Plan, outsiders: Sequence[int] = ()) -> Table:
    """`outsiders` are processes outside the run, where the broker must report signals to them."""
    table = _brokered(plan) | _signals(plan, outsiders) if plan.mode.broker else _alone(plan)
    table.setdefault("ioctl", []).extend((EPERM, _equals(1, code)) for code in _SHUT_IOCTLS)
    # io_uring does calls that no filter sees.
    table |= {f"io_uring_{name}": [(ENOSYS,)] for name in ("setup", "enter", "register")}
    # A detached mount, made in a user namespace, would show a file under another path.
    table |= {name: [(EPERM,)] for name in ("open_tree", "open_tree_attr", "fsopen", "fspick")}
    return table


def _signals(plan: Plan, outsiders: Sequence[int]) -> Table:
    """From ABI 6 Landlock keeps signals inside the run, and a trap could only report them."""
    features = plan.features
    if not features.scopes or (outsiders and features.restart):
        return {name: [(NOTIFY,)] for name in (*_SIGNALS_BY_PID, "pidfd_send_signal")}
    if not outsiders:
        return {}
    pids = outsiders[:MAX_OUTSIDERS]
    table: Table = {name: [(NOTIFY, _is_one_of(0, pids))] for name in _SIGNALS_BY_PID}
    table["kill"] = [(NOTIFY, _is_one_of(0, [*pids, *(-group for group in pids)]))]
    return table | {"pidfd_send_signal": [(NOTIFY,)]}  # its target is in no register


def _brokered(plan: Plan) -> Table:
    features = plan.features
    table: Table = {OTHER_ARCH: [(NOTIFY,)]}  # only to be reported
    for name, flags in (("openat", 2), ("open", 1)):
        table[name] = [(ALLOW, _has(flags, os.O_PATH)), (NOTIFY, _has(flags, WRITE_FLAGS))]
        if plan.trap_reads:
            table[name] += [(ALLOW, _has(flags, os.O_DIRECTORY)), (NOTIFY,)]
    trapped = [*ENTRY_CALLS, *METADATA_CALLS, "connect", "bind", "landlock_restrict_self"]
    trapped += ["listen"] if plan.network else []
    trapped += ["execve", "execveat"] if plan.trap_reads else []
    table |= {name: [(NOTIFY,)] for name in trapped}
    table["ioctl"] = [(NOTIFY, _equals(1, code)) for code in ATTRIBUTE_IOCTLS]
    table["prlimit64"] = [(ALLOW, _equals(0, 0)), (ALLOW, *_is_null(2)), (NOTIFY,)]
    if not features.scopes:
        table["fcntl"] = [(NOTIFY, _equals(1, F_SETOWN)), (EPERM, _equals(1, F_SETOWN_EX))]
        table["ioctl"] += [(EPERM, _equals(1, code)) for code in _OWNER_IOCTLS]
    unix = _unix_sockets(plan)
    table["socket"] = [*unix, *_netlink()]
    table["socketpair"] = [*unix, (NOTIFY,)]
    for family in (AF_INET, AF_INET6) if plan.network else ():
        stream = _equals(0, family), _equals(1, SOCK_STREAM, SOCK_TYPE_MASK)
        table["socket"] += [(ALLOW, *stream, _equals(2, tcp)) for tcp in (0, 6)]
    table["socket"].append((NOTIFY,))
    table["sendto"] = [(ALLOW, *_is_null(4)), (NOTIFY,)]
    table["sendmsg"] = [(ALLOW, _equals(2, HANDOVER_FLAGS)), (NOTIFY,)]
    table["sendmmsg"] = [(NOTIFY,)]
    # Once the broker is dead, the kernel would let a new listener answer in its place.
    listening = _equals(0, _SECCOMP_SET_MODE_FILTER), _has(1, NEW_LISTENER)
    table["seccomp"] = [(_ERRNO | errno.EBUSY, *listening)]
    return table


def _alone(plan: Plan) -> Table:
    table: Table = {"socketpair": [*_unix_sockets(plan), (EACCES,)]}
    unix = _unix_sockets(plan) if plan.features.named_sockets else []
    table["socket"] = [*unix, *_netlink(), (EACCES,)]
    table["prlimit64"] = [(ALLOW, _equals(0, 0)), (ALLOW, *_is_null(2)), (EPERM,)]
    if not plan.features.truncate:
        table |= {"truncate": [(EACCES,)], "openat2": [(ENOSYS,)]}
        for name, flags in (("openat", 2), ("open", 1)):
            mask = os.O_TRUNC | os.O_ACCMODE
            table[name] = [(EACCES, _equals(flags, os.O_TRUNC | mode, mask)) for mode in (0, 3)]
    return table


def _unix_sockets(plan: Plan) -> list[Clause]:
    """A datagram socket sends to an address in memory, which only Landlock can check."""
    unix = _equals(0, AF_UNIX)
    if plan.features.named_sockets:
        return [(ALLOW, unix)]
    return [(ALLOW, unix, _equals(1, t, SOCK_TYPE_MASK)) for t in (SOCK_STREAM, SOCK_SEQPACKET)]


def _netlink() -> list[Clause]:
    """Programs list interfaces (NETLINK_ROUTE) and ports (SOCK_DIAG), and probe the rest."""
    netlink = _equals(0, AF_NETLINK)
    listed: list[Clause] = [(ALLOW, netlink, _equals(2, protocol)) for protocol in (0, 4)]
    return [*listed, (_ERRNO | errno.EPROTONOSUPPORT, netlink)]


def _op(code: int, value: int, true: int = 0, false: int = 0) -> bytes:
    return struct.pack("HBBI", code, true, false, value)


def _clause(clause: Clause) -> list[bytes]:
    code = [_op(_RET, clause[0])]
    for test in reversed(clause[1:]):
        masking = [_op(_AND, test.mask)] if test.mask else []
        *others, last = test.values
        jumps = [_op(test.jump, value, len(others) - at, 0) for at, value in enumerate(others)]
        code[:0] = [_op(_LD, test.offset), *masking, *jumps, _op(test.jump, last, 0, len(code))]
    return code


def assemble(table: Table, machine: str, otherwise: int = ALLOW) -> bytes:
    """Classic BPF. The 32-bit entry has another `arch`, and x32's numbers count as unknown."""
    other_arch = table[OTHER_ARCH][0][0] if OTHER_ARCH in table else ENOSYS
    code = [_op(_LD, 4), _op(_JEQ, AUDIT_ARCH[machine], 1, 0), _op(_RET, other_arch), _op(_LD, 0)]
    code += [_op(_JGE, FIRST_UNKNOWN, 0, 1), _op(_RET, ENOSYS)]
    known = numbers(machine)
    for name, clauses in table.items():
        if name in known:
            body = [op for clause in clauses for op in _clause(clause)]
            body += [_op(_RET, ALLOW)] if len(clauses[-1]) > 1 else []
            code += [_op(_JEQ, known[name], 0, len(body)), *body]
    return b"".join([*code, _op(_RET, otherwise)])


def install(program: bytes, listen: bool) -> int:
    """Returns the listener, if one was asked for. WAIT_KILLABLE_RECV keeps a signal from making
    a call happen twice; SPEC_ALLOW keeps the speculation setting that the process had."""
    code = ctypes.create_string_buffer(program)
    sock_fprog = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    flags = _SPEC_ALLOW
    if listen:
        flags |= NEW_LISTENER | WAIT_KILLABLE_RECV
        flags |= RESTART_BEFORE_RECV if restarts_calls() else 0
    raw.prctl(raw.PR_SET_NO_NEW_PRIVS, 1)
    return raw.syscall("seccomp", _SECCOMP_SET_MODE_FILTER, flags, sock_fprog)


def listener_error() -> int:
    """Try for a listener in a throw-away child: 0, or the errno."""
    child = os.fork()
    if child == 0:
        code = errno.EIO
        try:
            install(_op(_RET, ALLOW), listen=True)
            code = 0
        except OSError as error:
            code = error.errno or code
        finally:
            os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

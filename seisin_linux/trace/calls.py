"""The system calls that Landlock can deny, and where each keeps its paths."""

from ..linux.syscalls import MACHINE, numbers
from .layout import CALL, CALL_BIND, CALL_OPEN, CALL_OPEN_HOW, CALL_PATH, MAX_CALLS

_NAMED_ONLY = (0, 0, 0, 0, 0, 0)

# Each value is a `struct call` (style, flags, dirfd, path, dirfd2, path2)
CALLS: dict[str, tuple[int, ...]] = {
    "open": (CALL_OPEN, 2, 0, 1, 0, 0),
    "creat": (CALL_OPEN, 0, 0, 1, 0, 0),
    "openat": (CALL_OPEN, 3, 1, 2, 0, 0),
    "openat2": (CALL_OPEN_HOW, 3, 1, 2, 0, 0),
    "execve": (CALL_PATH, 0, 0, 1, 0, 0),
    "execveat": (CALL_PATH, 0, 1, 2, 0, 0),
    "truncate": (CALL_PATH, 0, 0, 1, 0, 0),
    "ftruncate": (CALL_PATH, 0, 1, 0, 0, 0),
    "unlink": (CALL_PATH, 0, 0, 1, 0, 0),
    "unlinkat": (CALL_PATH, 0, 1, 2, 0, 0),
    "rmdir": (CALL_PATH, 0, 0, 1, 0, 0),
    "mkdir": (CALL_PATH, 0, 0, 1, 0, 0),
    "mkdirat": (CALL_PATH, 0, 1, 2, 0, 0),
    "mknod": (CALL_PATH, 0, 0, 1, 0, 0),
    "mknodat": (CALL_PATH, 0, 1, 2, 0, 0),
    "symlink": (CALL_PATH, 0, 0, 2, 0, 0),
    "symlinkat": (CALL_PATH, 0, 2, 3, 0, 0),
    "link": (CALL_PATH, 0, 0, 1, 0, 2),
    "linkat": (CALL_PATH, 5, 1, 2, 3, 4),
    "rename": (CALL_PATH, 0, 0, 1, 0, 2),
    "renameat": (CALL_PATH, 0, 1, 2, 3, 4),
    "renameat2": (CALL_PATH, 0, 1, 2, 3, 4),
    "bind": (CALL_BIND, 0, 0, 2, 0, 0),
    "connect": _NAMED_ONLY,
    "listen": _NAMED_ONLY,
    "sendto": _NAMED_ONLY,
    "sendmsg": _NAMED_ONLY,
    "sendmmsg": _NAMED_ONLY,
    "write": _NAMED_ONLY,
    "ioctl": _NAMED_ONLY,
    "kill": _NAMED_ONLY,
    "tkill": _NAMED_ONLY,
    "tgkill": _NAMED_ONLY,
    "rt_sigqueueinfo": _NAMED_ONLY,
    "rt_tgsigqueueinfo": _NAMED_ONLY,
    "pidfd_send_signal": _NAMED_ONLY,
    "mount": _NAMED_ONLY,
    "umount2": _NAMED_ONLY,
    "move_mount": _NAMED_ONLY,
    "pivot_root": _NAMED_ONLY,
}


def call_names(machine: str = MACHINE) -> dict[int, str]:
    return {number: name for name, number in numbers(machine).items() if name in CALLS}


def call_table() -> bytes:
    """`shared.calls` for this machine."""
    table = bytearray(CALL.size * MAX_CALLS)
    for number, name in call_names().items():
        CALL.pack_into(table, CALL.size * number, *CALLS[name])
    return bytes(table)

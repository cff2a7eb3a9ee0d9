"""The system calls that Landlock can deny: their numbers, and where each keeps its paths."""

import os

from .layout import CALL, CALL_BIND, CALL_OPEN, CALL_OPEN_HOW, CALL_PATH, MAX_CALLS

_NAMED_ONLY = (0, 0, 0, 0, 0, 0)

# name: number on x86-64, number on arm64, struct call (style, flags, dirfd, path, dirfd2, path2)
CALLS: dict[str, tuple[int | None, int | None, tuple[int, ...]]] = {
    "open": (2, None, (CALL_OPEN, 2, 0, 1, 0, 0)),
    "creat": (85, None, (CALL_OPEN, 0, 0, 1, 0, 0)),
    "openat": (257, 56, (CALL_OPEN, 3, 1, 2, 0, 0)),
    "openat2": (437, 437, (CALL_OPEN_HOW, 3, 1, 2, 0, 0)),
    "execve": (59, 221, (CALL_PATH, 0, 0, 1, 0, 0)),
    "execveat": (322, 281, (CALL_PATH, 0, 1, 2, 0, 0)),
    "truncate": (76, 45, (CALL_PATH, 0, 0, 1, 0, 0)),
    "ftruncate": (77, 46, (CALL_PATH, 0, 1, 0, 0, 0)),
    "unlink": (87, None, (CALL_PATH, 0, 0, 1, 0, 0)),
    "unlinkat": (263, 35, (CALL_PATH, 0, 1, 2, 0, 0)),
    "rmdir": (84, None, (CALL_PATH, 0, 0, 1, 0, 0)),
    "mkdir": (83, None, (CALL_PATH, 0, 0, 1, 0, 0)),
    "mkdirat": (258, 34, (CALL_PATH, 0, 1, 2, 0, 0)),
    "mknod": (133, None, (CALL_PATH, 0, 0, 1, 0, 0)),
    "mknodat": (259, 33, (CALL_PATH, 0, 1, 2, 0, 0)),
    "symlink": (88, None, (CALL_PATH, 0, 0, 2, 0, 0)),
    "symlinkat": (266, 36, (CALL_PATH, 0, 2, 3, 0, 0)),
    "link": (86, None, (CALL_PATH, 0, 0, 1, 0, 2)),
    "linkat": (265, 37, (CALL_PATH, 5, 1, 2, 3, 4)),
    "rename": (82, None, (CALL_PATH, 0, 0, 1, 0, 2)),
    "renameat": (264, 38, (CALL_PATH, 0, 1, 2, 3, 4)),
    "renameat2": (316, 276, (CALL_PATH, 0, 1, 2, 3, 4)),
    "bind": (49, 200, (CALL_BIND, 0, 0, 2, 0, 0)),
    "connect": (42, 203, _NAMED_ONLY),
    "listen": (50, 201, _NAMED_ONLY),
    "sendto": (44, 206, _NAMED_ONLY),
    "sendmsg": (46, 211, _NAMED_ONLY),
    "sendmmsg": (307, 269, _NAMED_ONLY),
    "write": (1, 64, _NAMED_ONLY),
    "ioctl": (16, 29, _NAMED_ONLY),
    "kill": (62, 129, _NAMED_ONLY),
    "tkill": (200, 130, _NAMED_ONLY),
    "tgkill": (234, 131, _NAMED_ONLY),
    "rt_sigqueueinfo": (129, 138, _NAMED_ONLY),
    "rt_tgsigqueueinfo": (297, 240, _NAMED_ONLY),
    "pidfd_send_signal": (424, 424, _NAMED_ONLY),
    "mount": (165, 40, _NAMED_ONLY),
    "umount2": (166, 39, _NAMED_ONLY),
    "move_mount": (429, 429, _NAMED_ONLY),
    "pivot_root": (155, 41, _NAMED_ONLY),
}
MACHINE = os.uname().machine


def call_names(machine: str = MACHINE) -> dict[int, str]:
    numbers = {name: x86 if machine == "x86_64" else arm for name, (x86, arm, _) in CALLS.items()}
    return {number: name for name, number in numbers.items() if number is not None}


def call_table() -> bytes:
    """`shared.calls` for this machine."""
    table = bytearray(CALL.size * MAX_CALLS)
    for number, name in call_names().items():
        CALL.pack_into(table, CALL.size * number, *CALLS[name][2])
    return bytes(table)

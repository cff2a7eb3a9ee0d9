"""System call numbers. arm64 has only the `*at` forms of the old calls."""

import os

AUDIT_ARCH = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
MACHINE = os.uname().machine

# Calls from here on were added after this table was written, so nobody has judged them.
FIRST_UNKNOWN = 472

# fmt: off
_X86_64_AND_ARM64: dict[str, tuple[int, int | None]] = {
    "openat": (257, 56), "open": (2, None), "creat": (85, None),
    "execve": (59, 221), "execveat": (322, 281), "truncate": (76, 45),
    "mkdir": (83, None), "mkdirat": (258, 34), "mknod": (133, None), "mknodat": (259, 33),
    "unlink": (87, None), "unlinkat": (263, 35), "rmdir": (84, None),
    "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276),
    "link": (86, None), "linkat": (265, 37), "symlink": (88, None), "symlinkat": (266, 36),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53),
    "chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "ioctl": (16, 29), "fcntl": (72, 25),
    "socket": (41, 198), "socketpair": (53, 199), "connect": (42, 203), "bind": (49, 200),
    "listen": (50, 201), "sendto": (44, 206), "sendmsg": (46, 211), "sendmmsg": (307, 269),
    "kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131), "prlimit64": (302, 261),
    "rt_sigqueueinfo": (129, 138), "rt_tgsigqueueinfo": (297, 240),
    "seccomp": (317, 277), "statx": (332, 291), "capset": (126, 91), "memfd_create": (319, 279),
    "process_vm_readv": (310, 270), "process_vm_writev": (311, 271),
    "ftruncate": (77, 46), "mount": (165, 40), "umount2": (166, 39), "pivot_root": (155, 41),
    "read": (0, 63), "write": (1, 64), "futex": (202, 98), "exit_group": (231, 94),
    "brk": (12, 214), "mmap": (9, 222), "mremap": (25, 216), "munmap": (11, 215),
    "madvise": (28, 233), "rt_sigreturn": (15, 139),
}
_EVERYWHERE = {
    "pidfd_send_signal": 424, "io_uring_setup": 425, "io_uring_enter": 426,
    "io_uring_register": 427, "open_tree": 428, "fsopen": 430, "fspick": 433, "openat2": 437,
    "pidfd_open": 434, "pidfd_getfd": 438,
    "landlock_create_ruleset": 444, "landlock_restrict_self": 446,
    "fchmodat2": 452, "setxattrat": 463, "removexattrat": 466, "open_tree_attr": 467,
    "file_setattr": 469, "move_mount": 429, "clone3": 435,
}
# fmt: on


def numbers(machine: str = MACHINE) -> dict[str, int]:
    column = 1 if machine == "aarch64" else 0
    own = ((name, row[column]) for name, row in _X86_64_AND_ARM64.items())
    return {name: number for name, number in own if number is not None} | _EVERYWHERE


NR = numbers()

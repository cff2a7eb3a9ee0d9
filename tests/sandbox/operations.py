"""File operations by name. As a program, it does one per line of stdin and prints its errno."""

import ctypes
import errno
import json
import os
import sys

_libc = ctypes.CDLL(None, use_errno=True)

OPEN_FLAGS = {
    "read": os.O_RDONLY,
    "write": os.O_WRONLY,
    "update": os.O_RDWR,
    "append": os.O_WRONLY | os.O_APPEND | os.O_CREAT,
    "replace": os.O_WRONLY | os.O_CREAT | os.O_TRUNC,
    "create": os.O_WRONLY | os.O_CREAT | os.O_EXCL,
    "read_create": os.O_RDONLY | os.O_CREAT,
    "read_truncate": os.O_RDONLY | os.O_TRUNC,
    "nofollow": os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW,
}


def _open(path, flags, number):
    fd = os.open(path, flags, 0o666)
    try:
        if flags & os.O_ACCMODE:
            os.write(fd, b"%d;" % number)
    finally:
        os.close(fd)


def _exchange(path, other):
    if _libc.renameat2(-100, path.encode(), -100, other.encode(), 2):
        raise OSError(ctypes.get_errno(), "")


def _fchmod(path, mode):
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fchmod(fd, mode)
    finally:
        os.close(fd)


def perform(name, path, other, number):
    """Returns the errno's name, or None."""
    acts = {
        "unlink": lambda: os.unlink(path),
        "mkdir": lambda: os.mkdir(path),
        "rmdir": lambda: os.rmdir(path),
        "rename": lambda: os.rename(path, other),
        "exchange": lambda: _exchange(path, other),
        "link": lambda: os.link(path, other, follow_symlinks=False),
        "symlink": lambda: os.symlink(other, path),
        "truncate": lambda: os.truncate(path, number % 7),
        "chmod": lambda: os.chmod(path, 0o700 | number % 0o100),
        "fchmod": lambda: _fchmod(path, 0o700 | number % 0o100),
        "utime": lambda: os.utime(path, (number, number)),
        "xattr": lambda: os.setxattr(path, "user.mark", b"%d" % number),
    }
    try:
        _open(path, OPEN_FLAGS[name], number) if name in OPEN_FLAGS else acts[name]()
    except OSError as error:
        return errno.errorcode[error.errno]
    return None


if __name__ == "__main__":
    print("ready", flush=True)
    for line in sys.stdin:
        print(json.dumps(perform(*json.loads(line))), flush=True)

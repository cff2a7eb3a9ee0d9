"""Modes, owners, times and attributes. Landlock ignores these calls, so none is ever continued."""

import errno
import fcntl
import os
import stat
import struct
from collections.abc import Callable

from ...linux import raw
from ..seccomp import ATTRIBUTE_IOCTLS
from .call import Call, Denied, signed
from .gate import Gate, is_special
from .resolve import Place, place_of_descriptor, resolve
from .write_hook import Effect

_CWD = raw.AT_FDCWD
_NOFOLLOW = raw.AT_SYMLINK_NOFOLLOW
_XATTR_SIZE_MAX = 1 << 16
_STRUCT_MAX = 4096

Act = Callable[[str], object]  # given a path of ours that leads to the very file that was judged


class Metadata:
    def __init__(self, gate: Gate):
        self.gate = gate

    def handlers(self) -> dict[str, Callable[[Call], int]]:
        def by_path(act: Callable[[Call, list[int]], Act], flags: int = 0) -> Callable[[Call], int]:
            return lambda c: self._at(c, _CWD, c.args[0], flags, act(c, c.args[1:]))

        def by_fd(act: Callable[[Call, list[int]], Act]) -> Callable[[Call], int]:
            return lambda c: self._on(c, c.args[0], act(c, c.args[1:]))

        def at(
            act: Callable[[Call, list[int]], Act], flags: int | None, first: int = 2
        ) -> Callable[[Call], int]:
            return lambda c: self._at(
                c,
                c.args[0],
                c.args[1],
                0 if flags is None else c.args[flags],
                act(c, c.args[first:]),
            )

        return {
            "chmod": by_path(_chmod),
            "fchmod": by_fd(_chmod),
            "fchmodat": at(_chmod, None),
            "fchmodat2": at(_chmod, 3),
            "chown": by_path(_chown),
            "lchown": by_path(_chown, _NOFOLLOW),
            "fchown": by_fd(_chown),
            "fchownat": at(_chown, 4),
            "utime": by_path(_utime),
            "utimes": by_path(_utimes),
            "futimesat": at(_utimes, None),
            "utimensat": at(_utimensat, 3),
            "setxattr": by_path(_setxattr),
            "lsetxattr": by_path(_setxattr, _NOFOLLOW),
            "fsetxattr": by_fd(_setxattr),
            "setxattrat": at(_setxattrat, 2, first=3),
            "removexattr": by_path(_removexattr),
            "lremovexattr": by_path(_removexattr, _NOFOLLOW),
            "fremovexattr": by_fd(_removexattr),
            "removexattrat": at(_removexattr, 2, first=3),
            "file_setattr": at(_file_setattr, 4),
            "ioctl": by_fd(_ioctl),
        }

    def _at(self, call: Call, dirfd: int, address: int, flags: int, act: Act) -> int:
        flags &= 0xFFFFFFFF
        if flags & ~(_NOFOLLOW | raw.AT_EMPTY_PATH):
            raise Denied(errno.EINVAL, "unknown flags")
        if not address and call.name in ("utimensat", "futimesat"):
            return self._on(call, dirfd, act)
        path = call.text(address) if address or not flags & raw.AT_EMPTY_PATH else ""
        if not path and flags & raw.AT_EMPTY_PATH:
            return self._do(call, place_of_descriptor(call, dirfd), act)
        with resolve(call, dirfd, path, not flags & _NOFOLLOW or path.endswith("/")) as named:
            return self._do(call, named.pinned(), act)

    def _on(self, call: Call, fd: int, act: Act) -> int:
        if signed(fd) < 0:
            raise Denied(errno.EBADF, "bad descriptor")
        return self._do(call, place_of_descriptor(call, fd), act)

    def _do(self, call: Call, file: Place, act: Act) -> int:
        gate = self.gate
        with file:
            # A pipe, a socket or a removed file has no path to judge, so its holder may change it.
            if file.path.startswith("/") and file.info and file.info.st_nlink:
                if verdict := gate.objection("write", file):
                    if verdict.reason in ("owned", "unowned") and _is_in_vain(act, file.info):
                        return 0
                    gate.deny_or_defer(call, "write", file.path, verdict, backed=False)
                if is_special(file.path) or file.kind in (stat.S_IFCHR, stat.S_IFBLK):
                    if "utime" in call.name:
                        return 0  # `touch /dev/null` works, and changes nothing
                    raise Denied(errno.EPERM, "a device")
                file.confirm()
                gate.hook.before(file.path, Effect.ENTRY)
            elif file.kind not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFIFO, stat.S_IFSOCK):
                raise Denied(errno.EPERM, "not a file")
            call.confirm()
            act(f"/proc/self/fd/{file.fd}")
        return 0


class _SetMode:
    def __init__(self, mode: int):
        self.mode = mode

    def __call__(self, path: str) -> None:
        os.chmod(path, self.mode)


def _is_in_vain(act: Act, info: os.stat_result) -> bool:
    """Does it give a program the mode that it has? npm and pnpm do that to every workspace
    member's `bin` on each install, and stop if it fails. Nothing is done to the file."""
    same = isinstance(act, _SetMode) and info.st_mode == stat.S_IFREG | act.mode
    return same and bool(info.st_mode & stat.S_IXUSR)


def _chmod(call: Call, args: list[int]) -> Act:
    return _SetMode(args[0] & 0o7777)


def _chown(call: Call, args: list[int]) -> Act:
    return lambda path: os.chown(path, args[0] & 0xFFFFFFFF, args[1] & 0xFFFFFFFF)


def _set_times(times: bytes | None) -> Act:
    return lambda path: raw.syscall("utimensat", _CWD, path.encode(), times, 0)


def _utimensat(call: Call, args: list[int]) -> Act:
    return _set_times(call.read(args[0], 32) if args[0] else None)


def _utimes(call: Call, args: list[int]) -> Act:
    if not args[0]:
        return _set_times(None)
    accessed, micro_a, modified, micro_m = struct.unpack("4q", call.read(args[0], 32))
    if not (0 <= micro_a < 10**6 and 0 <= micro_m < 10**6):
        raise Denied(errno.EINVAL, "bad time")
    return _set_times(struct.pack("4q", accessed, micro_a * 1000, modified, micro_m * 1000))


def _utime(call: Call, args: list[int]) -> Act:
    if not args[0]:
        return _set_times(None)
    return _set_times(struct.pack("q8xq8x", *struct.unpack("2q", call.read(args[0], 16))))


def _setxattr(call: Call, args: list[int]) -> Act:
    if args[2] > _XATTR_SIZE_MAX:
        raise Denied(errno.E2BIG, "value too large")
    name, value = call.text(args[0]), call.read(args[1], args[2])
    return lambda path: os.setxattr(path, name, value, signed(args[3]))


def _setxattrat(call: Call, args: list[int]) -> Act:
    if args[2] < 16:
        raise Denied(errno.EINVAL, "bad xattr_args")
    return _setxattr(call, [args[0], *struct.unpack("QII", call.read(args[1], 16))])


def _removexattr(call: Call, args: list[int]) -> Act:
    name = call.text(args[0])
    return lambda path: os.removexattr(path, name)


def _file_setattr(call: Call, args: list[int]) -> Act:
    if args[1] > _STRUCT_MAX:
        raise Denied(errno.E2BIG, "bad file_attr")
    attr = call.read(args[0], args[1])
    return lambda path: raw.syscall("file_setattr", _CWD, path.encode(), attr, len(attr), 0)


def _ioctl(call: Call, args: list[int]) -> Act:
    request = args[0] & 0xFFFFFFFF
    argument = call.read(args[1], ATTRIBUTE_IOCTLS[request])

    def act(path: str) -> None:
        if not (os.path.isfile(path) or os.path.isdir(path)):
            raise Denied(errno.ENOTTY, "no attributes")
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            fcntl.ioctl(fd, request, argument)
        finally:
            os.close(fd)

    return act

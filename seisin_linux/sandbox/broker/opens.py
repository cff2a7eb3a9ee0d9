"""open(2) and its kin, truncate(2) and execve(2)."""

import errno
import fcntl
import os
import resource
import signal
import stat
import struct
from collections.abc import Callable

from ...base.terms import Action
from ...linux import raw
from ...linux.features import READ_FILE, TRUNCATE, WRITE_FILE
from ...policy.rules.paths import within
from ...policy.rules.temporary import DRAW, read_name
from ...policy.rules.verdict import Rules, Verdict
from .call import CONTINUE, Call, Denied, signed
from .callers import only_refreshes_index
from .dotenv_stand_in import open_stand_in
from .gate import Gate, LeftToLandlock, is_special
from .redraws import could_be_a_draw
from .resolve import Place, open_descriptor, resolve, unless_link
from .settings_copies import open_copy
from .temporaries import writable_in
from .write_hook import Effect

_O_TMPFILE = os.O_TMPFILE & ~os.O_DIRECTORY
_EXCLUSIVE = os.O_CREAT | os.O_EXCL
_SYSTEM = ("/usr", "/lib", "/lib64", "/etc", "/sys")
_BAD_ADDRESS = 1
_OLD_FLAGS = 0x7FFFFFFF  # those that open(2) can take, too


class Opens:
    def __init__(self, gate: Gate):
        self.gate = gate
        self.floor = gate.floor
        # Most reads go to these folders. The floor covers them, so such a read just continues.
        self.system = tuple(
            f"{path}/"
            for path in _SYSTEM
            if self.floor.grants(os.path.realpath(path), READ_FILE)
            and not (gate.rules.policy.hide and within(gate.rules.policy.root, path))
        )

    def handlers(self) -> dict[str, Callable[[Call], int]]:
        cwd = raw.AT_FDCWD
        creat = os.O_CREAT | os.O_WRONLY | os.O_TRUNC
        return {
            "openat": lambda c: self.open(c, c.args[0], c.args[1], c.args[2], c.args[3]),
            "open": lambda c: self.open(c, cwd, c.args[0], c.args[1], c.args[2]),
            "creat": lambda c: self.open(c, cwd, c.args[0], creat, c.args[1]),
            "openat2": self.openat2,
            "truncate": self.truncate,
            "execve": lambda c: self.execute(c, cwd, c.args[0]),
            "execveat": lambda c: self.execute(c, c.args[0], c.args[1]),
        }

    def is_backed(self, call: Call) -> bool:
        """Below ABI 3 Landlock lets a file be emptied by an open that does not write, and
        openat2's flags can change after we have read them."""
        if self.gate.plan.features.truncate or call.name in ("creat", "execve", "execveat"):
            return True
        if call.name in ("openat2", "truncate"):
            return False
        flags = call.args[2 if call.name == "openat" else 1]
        return not flags & os.O_TRUNC or flags & os.O_ACCMODE in (os.O_WRONLY, os.O_RDWR)

    def open(self, call: Call, dirfd: int, address: int, flags: int, mode: int) -> int:
        if call.entry and (place := unless_link(Place(*call.entry))):
            return self._open(call, place, signed(flags), mode & 0o7777)
        path = call.text(address)
        plain_read = not flags & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC)
        if plain_read and path.startswith(self.system) and "/../" not in path:
            return CONTINUE
        place = resolve(call, dirfd, path, _follows(flags))
        return self._open(call, place, signed(flags), mode & 0o7777)

    def openat2(self, call: Call) -> int:
        dirfd, address, how, size = call.args[:4]
        if not 24 <= size <= 4096 or any(call.read(how + 24, size - 24)):
            raise Denied(errno.EINVAL if size < 24 else errno.E2BIG, "bad open_how")
        copy = call.read(how, 24)
        _check_how(copy)
        flags, mode, restrictions = struct.unpack("QQQ", copy)
        if flags & os.O_PATH:
            return CONTINUE  # such a descriptor cannot be handed over
        path = call.text(address)
        if restrictions:
            path = _restricted(call, dirfd, path, flags, restrictions)
        place = resolve(call, dirfd, path, _follows(flags))
        if flags & ~_OLD_FLAGS and place.kind not in (0, stat.S_IFREG):
            with place:
                return CONTINUE  # OPENAT2_REGULAR fails it before Landlock is asked
        return self._open(call, place, flags, mode)

    def _open(self, call: Call, place: Place, flags: int, mode: int) -> int:
        with place:
            creates = _check_open(place, flags)
            writes = creates or bool(flags & (os.O_ACCMODE | os.O_TRUNC))
            backed = self.is_backed(call)
            if place.is_anonymous or (backed and self._floor_allows(place, writes)):
                if writes:
                    self.gate.hook.before(place.path, Effect.CONTENT)
                return CONTINUE
            if place.kind == stat.S_IFDIR and not writes and backed:
                return CONTINUE  # a hidden folder can still be listed
            if (
                place.info
                and self.floor.names(place.info, WRITE_FILE)
                and place.kind != stat.S_IFDIR
            ):
                return CONTINUE  # the run's own stdout or stderr
            if not writes and (copy := self._harmless_copy(call, place)) is not None:
                return call.give(copy, bool(flags & os.O_CLOEXEC))
            temporary = self._judge(call, place, flags, mode, writes)
            if place.kind not in (0, stat.S_IFREG, stat.S_IFDIR, stat.S_IFIFO):
                return self._leave_device(call, place, writes)
            if (creates or flags & os.O_TRUNC) and not call.has_room():
                raise Denied(errno.EMFILE, "too many open files")
            if writes:
                self.gate.hook.before(place.path, Effect.CONTENT)
            self.gate.begin(call, place, creates=creates)
            if place.kind == stat.S_IFIFO:
                self.gate.waiting.end_abandoned()
                if not flags & os.O_NONBLOCK:
                    return self._open_fifo(call, place, flags)
            if not writes:
                flags &= ~os.O_CREAT  # if it has just gone, do not make it
            fd = _open_place(place, flags | (os.O_EXCL if temporary else 0), mode)
            if temporary:
                self.gate.temporaries.add(place, os.fstat(fd))
            return call.give(fd, bool(flags & os.O_CLOEXEC))

    def _floor_allows(self, place: Place, writes: bool) -> bool:
        if writes:
            return self.gate.is_left_to_floor(place)
        return self.floor.grants(place.path, READ_FILE) and not self.gate.rules.may_hide(place.path)

    def _harmless_copy(self, call: Call, place: Place) -> int | None:
        """A file to hand out in place of one that is hidden."""
        gate = self.gate
        verdict = gate.rules.judge("read", place.path)
        if verdict.allowed or gate.is_nested(call):
            return None
        if (stand_in := open_stand_in(gate.rules, call, place.path)) is not None:
            harmless = verdict._replace(reason="harmless")
            gate.report(call, "file", "read", place.path, harmless, code=0)
            return stand_in
        return open_copy(gate.rules, place.path)

    def _judge(self, call: Call, place: Place, flags: int, mode: int, writes: bool) -> bool:
        """Returns only if the open may go on: True if it makes a file under a temporary name."""
        gate = self.gate
        action: Action = "write" if writes else "read"
        verdict = gate.objection(action, place)
        if verdict is None:
            return False
        if flags & _O_TMPFILE and (
            gate.rules.writes_all_of(place.path) or any(writable_in(gate.rules, place.path))
        ):
            return False  # the file has no name, and giving it one is judged
        if flags & os.O_CREAT and not place.info and self._is_temporary(call, place, flags, mode):
            return True
        if verdict.reason in ("git", "unwrapped") and only_refreshes_index(call, place.path):
            gate.deny(call, "file", action, place.path, verdict._replace(reason="harmless"))
        gate.deny_or_defer(call, action, place.path, verdict, backed=self.is_backed(call))
        return False

    def _is_temporary(self, call: Call, place: Place, flags: int, mode: int) -> bool:
        """May this name, which the verdict denies, be made as a temporary one?"""
        gate, rules = self.gate, self.gate.rules
        verdict = rules.judge("write", place.path)
        private = bool(flags & os.O_EXCL) and not mode & 0o077
        allowed = gate.temporaries.may_make_file(rules, place, verdict, private)
        if flags & (os.O_EXCL | os.O_ACCMODE) == os.O_EXCL | os.O_RDWR:  # as every mkstemp opens
            name = read_name(rules, place.path)
            if allowed or (name and name.is_random):
                gate.redraws.settle(call.tid, place.above)
            elif could_be_a_draw(place.name) and (private or _follows_own_name(rules, place)):
                gate.ask_for_another_name(call, place, verdict)
        if not allowed:
            gate.temporaries.note_denied(rules, place, call.tid)
        return allowed

    def _leave_device(self, call: Call, place: Place, writes: bool) -> int:
        """The broker opens no device. If the floor does not grant it either, say so."""
        action: Action = "write" if writes else "read"
        right = WRITE_FILE if writes else READ_FILE
        is_device = place.kind in (stat.S_IFCHR, stat.S_IFBLK)
        if is_device and not call.observed and not self.floor.reaches(place.path, right):
            self.gate.deny(call, "file", action, place.path, Verdict(False, "unreachable"))
        return CONTINUE

    def _open_fifo(self, call: Call, place: Place, flags: int) -> int:
        pinned, cloexec = place.pinned(), bool(flags & os.O_CLOEXEC)
        if pinned.kind != stat.S_IFIFO:  # another file has just taken its name
            os.close(pinned.fd)
            raise LeftToLandlock

        def wait() -> int:
            # Not os.open, which would try again after a signal.
            plain = flags & ~(os.O_NOFOLLOW | os.O_CREAT | os.O_EXCL) | os.O_CLOEXEC
            fd = raw.checked(raw.libc.open(b"/proc/self/fd/%d" % pinned.fd, plain))
            return call.give(fd, cloexec)

        return self.gate.waiting.answer_later(call, wait, pinned.fd)

    def truncate(self, call: Call) -> int:
        length = call.args[1]
        if length >> 63:
            raise Denied(errno.EINVAL, "negative length")
        backed = self.is_backed(call)
        with (
            resolve(call, raw.AT_FDCWD, call.text(call.args[0]), True) as named,
            named.pinned() as file,
        ):
            if file.kind != stat.S_IFREG:
                raise Denied(errno.EISDIR if file.kind == stat.S_IFDIR else errno.EINVAL, "")
            granted = backed and self.gate.is_left_to_floor(file, TRUNCATE)
            if not granted and (verdict := self.gate.objection("write", file)):
                self.gate.deny_or_defer(call, "write", file.path, verdict, backed=backed)
            self.gate.hook.before(file.path, Effect.CONTENT)
            if granted:
                return CONTINUE
            self.gate.begin(call, file)
            _check_file_size(call, file, length)
            os.truncate(f"/proc/self/fd/{file.fd}", length)
        return 0

    def execute(self, call: Call, dirfd: int, address: int) -> int:
        """The broker cannot exec for its caller, so it can only deny, or explain Landlock."""
        with resolve(call, dirfd, call.text(address), True) as place:
            runnable = place.info and place.kind == stat.S_IFREG and place.info.st_mode & 0o111
            if not runnable or is_special(place.path) or not place.name:
                return CONTINUE
            if self.floor.grants(place.path, READ_FILE) or self.floor.reaches(
                place.path, READ_FILE
            ):
                # Landlock would run a hidden program that came after launch.
                is_hidden = self.gate.rules.policy.hide and self.gate.rules.hidden_by(place.path)
                if is_hidden and (verdict := self.gate.objection("read", place)):
                    self.gate.deny(call, "file", "read", place.path, verdict)
                return CONTINUE
            verdict = self.gate.objection("read", place)
            # If the policy allows it, we must report it: the sys_exit tracer would put the EACCES
            # down to the file's mode, and drop it.
            if verdict and self.gate.kernel_sees("file"):
                return CONTINUE
            verdict = verdict or Verdict(False, "unreachable")
            self.gate.deny(call, "file", "read", place.path, verdict)


def _follows_own_name(rules: Rules, place: Place) -> bool:
    """Is it `FILE.XXXXXX`, for a file that the role may write? GLib draws so, with any mode."""
    real, dot = place.path[: -DRAW - 1], place.name[-DRAW - 1 : -DRAW]
    return dot == "." and len(place.name) > DRAW + 1 and rules.judge("write", real).allowed


def _check_file_size(call: Call, file: Place, length: int) -> None:
    """The caller's RLIMIT_FSIZE holds, not ours. It stops a file from growing, with a signal."""
    limit = resource.prlimit(call.tid, resource.RLIMIT_FSIZE)[0]
    grows = file.info is not None and length > file.info.st_size
    if grows and limit != resource.RLIM_INFINITY and length > limit:
        raw.syscall("tgkill", call.pid(), call.tid, int(signal.SIGXFSZ))
        raise Denied(errno.EFBIG, "file too large")


def _check_how(how: bytes) -> None:
    """The kernel checks `struct open_how` before it reads the path, and knows its own flags."""
    try:
        raw.syscall("openat2", raw.AT_FDCWD, _BAD_ADDRESS, how, len(how))
    except OSError as error:
        if error.errno != errno.EFAULT:
            raise Denied(error.errno, "bad open_how") from None


def _follows(flags: int) -> bool:
    return not flags & os.O_NOFOLLOW and flags & _EXCLUSIVE != _EXCLUSIVE


def _check_open(place: Place, flags: int) -> bool:
    """Raise what the kernel answers before it asks Landlock. True if the open makes a file."""
    kind = place.kind
    if flags & _O_TMPFILE:
        if kind != stat.S_IFDIR:
            raise OSError(errno.ENOTDIR if kind else errno.ENOENT, "")
        return True
    if flags & os.O_CREAT and (place.slash or flags & os.O_DIRECTORY):
        raise OSError(errno.EISDIR if place.slash else errno.EINVAL, "")
    if not kind:
        if not flags & os.O_CREAT:
            raise OSError(errno.ENOENT, "")
        return True
    if flags & _EXCLUSIVE == _EXCLUSIVE:
        raise OSError(errno.EEXIST, "")
    if kind != stat.S_IFDIR and (place.slash or flags & os.O_DIRECTORY):
        raise OSError(errno.ENOTDIR, "")
    if kind == stat.S_IFLNK:
        raise OSError(errno.ELOOP, "")
    if kind == stat.S_IFDIR and flags & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC):
        raise OSError(errno.EISDIR, "")
    return False


def _open_place(place: Place, flags: int, mode: int) -> int:
    """Never follows a link and never waits, whatever has taken the name since it was judged."""
    careful = flags | os.O_NONBLOCK | os.O_NOCTTY
    if place.name and flags > _OLD_FLAGS:
        how = struct.pack("QQQ", careful | os.O_NOFOLLOW | os.O_CLOEXEC, mode, 0)
        fd = raw.syscall("openat2", place.fd, os.fsencode(place.name), how, len(how))
    elif place.name:
        fd = os.open(place.name, careful | os.O_NOFOLLOW, mode, dir_fd=place.fd)
    else:
        fd = os.open(f"/proc/self/fd/{place.fd}", careful & _OLD_FLAGS & ~os.O_NOFOLLOW, mode)
    if not flags & os.O_NONBLOCK:
        fcntl.fcntl(fd, fcntl.F_SETFL, flags & _OLD_FLAGS)
    return fd


def _restricted(call: Call, dirfd: int, path: str, flags: int, restrictions: int) -> str:
    """Have the kernel check openat2's `resolve` flags, and return a path that needs none."""
    start = open_descriptor(call, dirfd)
    try:
        folder, name = path, ""
        how = restrictions | raw.RESOLVE_NO_MAGICLINKS
        try:
            fd = raw.openat2(start, path, os.O_PATH | flags & os.O_NOFOLLOW, how)
        except FileNotFoundError:
            folder, name = os.path.split(path)
            fd = raw.openat2(start, folder or ".", os.O_PATH | os.O_DIRECTORY, how)
        with Place(fd, name) as place:
            if is_special(place.path) or (name and place.kind == stat.S_IFLNK):
                raise LeftToLandlock
            return place.path
    finally:
        os.close(start)

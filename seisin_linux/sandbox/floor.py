"""The floor: one Landlock ruleset that never grants more than the policy does."""

import errno
import fcntl
import os
import stat
from collections.abc import Iterable

from ..base.errors import Refusal
from ..linux import landlock, raw
from ..linux.features import (
    EXECUTE,
    IOCTL_DEV,
    MAKE_BLOCK,
    MAKE_CHAR,
    READ_DIR,
    READ_FILE,
    RESOLVE_UNIX,
    TRUNCATE,
    WRITE_FILE,
)
from ..policy.rules.paths import ancestors
from .plan import Plan

_ON_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX
# RESOLVE_UNIX in a writable folder would open every daemon's socket in /tmp.
_WRITE = ~(MAKE_CHAR | MAKE_BLOCK | IOCTL_DEV | RESOLVE_UNIX)
_READ = READ_FILE | READ_DIR | EXECUTE
_DEVICE = READ_FILE | READ_DIR | WRITE_FILE | TRUNCATE | IOCTL_DEV
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.ENAMETOOLONG)

Identity = tuple[int, int]


class Floor:
    """Builds the ruleset, and remembers it: the broker must know what Landlock would answer."""

    def __init__(self, plan: Plan, sockets: Iterable[str] = (), streams: Iterable[int] = ()):
        self._handled, net, scoped = plan.features.handled
        self._by_path: dict[str, Identity] = {}
        self._rights: dict[Identity, int] = {}
        self._hidden = set(plan.hidden)
        self._split = {above for path in plan.hidden for above in ancestors(path)}
        self.folders: dict[str, Identity] = {}  # that carry a rule for writing
        self.spares: list[str] = []
        try:
            self.fd = landlock.create_ruleset(self._handled, net, scoped)
            self._fill(plan, sockets, streams)
        except OSError as error:
            cause = f"Landlock did not take the ruleset: {error.strerror}"
            raise Refusal(cause, "`seisin-linux doctor` shows what this machine lacks") from None

    def _fill(self, plan: Plan, sockets: Iterable[str], streams: Iterable[int]) -> None:
        for path in plan.readable:
            self._allow_reading(path)
        for path in plan.writable:
            if identity := self._allow(path, _WRITE, os.O_DIRECTORY):
                self.folders[path] = identity
        for path in plan.devices:
            self._allow(path, _DEVICE)
        for path in (*plan.sockets, *sockets):
            self._allow(path, RESOLVE_UNIX)
        for fd in streams:
            self._allow_stream(fd)

    def _allow_reading(self, path: str) -> None:
        """A rule covers all below it, so hiding a path takes a rule for each sibling."""
        if path in self._hidden:
            return
        if path not in self._split:
            self._allow(path, _READ)
            return
        self._allow(path, READ_DIR)
        try:
            names = os.listdir(path)
        except OSError:  # a folder that can be entered but not listed, as /home often is
            names = [p.rpartition("/")[2] for p in self._split if os.path.dirname(p) == path != p]
        for name in names:
            self._allow_reading(f"{path.rstrip('/')}/{name}")

    def _allow_stream(self, fd: int) -> None:
        """`> /dev/stderr` opens the inherited file anew."""
        info = os.fstat(fd)
        writing = fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        if os.isatty(fd):
            self._add(fd, info, _DEVICE)
        elif writing and (stat.S_ISREG(info.st_mode) or stat.S_ISFIFO(info.st_mode)):
            self._add(fd, info, WRITE_FILE | TRUNCATE)

    def _allow(self, path: str, rights: int, flags: int = 0) -> Identity | None:
        try:
            # Paths in a plan are real. A symlink here was planted, and grants nothing.
            fd = raw.open_real(path, flags)
        except OSError as error:
            if error.errno in _ABSENT:
                return None
            raise
        try:
            info = os.fstat(fd)
            if rights == _DEVICE and not _may_be_a_device(path, info):
                return None
            self._add(fd, info, rights)
        finally:
            os.close(fd)
        self._by_path[path] = info.st_dev, info.st_ino
        return self._by_path[path]

    def _add(self, fd: int, info: os.stat_result, rights: int) -> None:
        rights &= self._handled if stat.S_ISDIR(info.st_mode) else self._handled & _ON_FILES
        if not rights:
            return
        try:
            landlock.add_rule(self.fd, fd, rights)
        except OSError as error:
            if error.errno != errno.EBADFD:  # a pipe or a memfd, which Landlock leaves alone
                raise
        identity = info.st_dev, info.st_ino
        self._rights[identity] = self._rights.get(identity, 0) | rights

    def add_spare(self, folder: str) -> None:
        if self._allow(folder, _READ, os.O_DIRECTORY):
            self.spares.append(folder)

    def lacks_rule_for_reading(self, new: str) -> bool:
        """Would a new folder lie beside a hidden path, and neither be nor lead to one?"""
        return os.path.dirname(new) in self._split and new not in self._split | self._hidden

    def follow(self, spare: str, names: Iterable[str]) -> None:
        """A spare has, or will soon have, one of these names, and its rule goes along."""
        self._by_path |= dict.fromkeys(names, self._by_path.pop(spare))

    def restrict_self(self) -> None:
        raw.prctl(raw.PR_SET_NO_NEW_PRIVS, 1)
        landlock.restrict_self(self.fd)

    def grants(self, path: str, right: int) -> bool:
        """Is a rule sure to cover it? A folder that was replaced since launch has lost its rule."""
        rule = self.rule_over(path, right)
        return rule is not None and identity_of(rule[0]) == rule[1]

    def rule_over(self, path: str, right: int) -> tuple[str, Identity] | None:
        """The nearest rule with that right, as it was at launch."""
        while True:
            identity = self._by_path.get(path or "/")
            if identity and self._rights.get(identity, 0) & right:
                return path or "/", identity
            if not path:
                return None
            path = path.rpartition("/")[0]

    def reaches(self, path: str, right: int) -> bool:
        """Could any rule cover it? A folder that was moved since launch took its rule along."""
        found = (identity_of(each) for each in (path, *ancestors(path)))
        return any(self._rights.get(identity, 0) & right for identity in found if identity)

    def names(self, info: os.stat_result, right: int) -> bool:
        """Does this very file carry a rule with that right?"""
        return bool(self._rights.get((info.st_dev, info.st_ino), 0) & right)


def _may_be_a_device(path: str, info: os.stat_result) -> bool:
    """Outside /dev, a rule on a folder or a regular file could cover what the policy denies."""
    return path.startswith("/dev/") or stat.S_IFMT(info.st_mode) in (stat.S_IFCHR, stat.S_IFBLK)


def identity_of(path: str) -> Identity | None:
    try:
        info = os.lstat(path)
    except OSError:
        return None
    return info.st_dev, info.st_ino

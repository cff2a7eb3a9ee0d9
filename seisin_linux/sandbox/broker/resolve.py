"""From a caller's path to descriptors of ours, as the kernel would resolve it for the caller."""

import errno
import os
import stat
from typing import Self

from ...linux import raw
from ...linux.raw import MAX_LINKS
from . import long_paths
from .call import Call, Unreadable, signed

_FOLDER = os.O_PATH | os.O_DIRECTORY
_DELETED = " (deleted)"


class NoFolder(FileNotFoundError):
    """A folder on the way is missing, and no symlink could make the kernel see otherwise."""


class Place:
    """A name in a folder that we hold open, or, with no name, an open file itself."""

    __slots__ = ("above", "fd", "info", "name", "path", "slash", "unlinked")

    def __init__(self, fd: int, name: str = "", slash: str = ""):
        self.fd, self.name = fd, name
        self.slash = slash  # "/" if the path ended with one: the kernel then demands a folder
        self.info: os.stat_result | None = None
        try:
            self.path = self.above = long_paths.path_of(fd)
            self.unlinked = self.path.endswith(_DELETED) and _is_unlinked(fd, self.path)
            if not name:
                self.info = os.fstat(fd)
                if self.unlinked:  # it is judged by the name that it was opened under
                    self.path = self.path.removesuffix(_DELETED)
            elif self.unlinked:
                raise OSError(errno.ENOENT, "its folder was removed")
            else:
                self.path = f"{self.above.rstrip('/')}/{name}"
                self.info = _look_at(name, fd)
        except (OSError, long_paths.Unnamed):
            os.close(fd)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)

    @property
    def kind(self) -> int:
        return stat.S_IFMT(self.info.st_mode) if self.info else 0

    @property
    def is_anonymous(self) -> bool:
        """A pipe, a socket or a memfd, on which Landlock has no say."""
        return not self.path.startswith("/") or (self.unlinked and self.path.startswith("/memfd:"))

    def pinned(self) -> "Place":
        """The file itself, so that what is judged is what is acted on, whatever gets its name."""
        if not self.name:
            return Place(os.dup(self.fd))
        return Place(os.open(self.name + self.slash, os.O_PATH | os.O_NOFOLLOW, dir_fd=self.fd))

    def confirm(self) -> None:
        """Raises unless its path leads to this very file. A descriptor from another mount namespace
        can show a path that means something else here."""
        if self.unlinked:
            return
        held = os.fstat(self.fd)
        if held.st_nlink and not os.path.samestat(held, long_paths.lstat(self.above)):
            raise OSError(errno.EACCES, "not where its path says")


def _look_at(name: str, folder: int | None = None) -> os.stat_result | None:
    try:
        return os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return None


def _is_unlinked(fd: int, path: str) -> bool:
    """/proc marks a removed file with " (deleted)", but a real name can end like that, too."""
    return not os.fstat(fd).st_nlink or _look_at(path) is None


def open_descriptor(call: Call, fd: int) -> int:
    fd = signed(fd)
    name = "cwd" if fd == raw.AT_FDCWD else f"fd/{fd}"
    try:
        return os.open(f"/proc/{call.tid}/{name}", os.O_PATH)
    except FileNotFoundError:
        raise OSError(errno.EBADF, "bad descriptor") from None
    except PermissionError:
        raise Unreadable from None


def place_of_descriptor(call: Call, fd: int) -> Place:
    """The file that one of the caller's descriptors refers to."""
    try:
        return Place(open_descriptor(call, fd))
    except long_paths.Unnamed:
        # A deep file is looked for in folders that we have seen. Most lie in the working folder.
        with Place(open_descriptor(call, raw.AT_FDCWD)):
            return Place(open_descriptor(call, fd))


def resolve(call: Call, dirfd: int, path: str, follow: bool) -> Place:
    """`follow` says whether a symlink in the last place is followed."""
    if not path:
        raise OSError(errno.ENOENT, "empty path")
    start = raw.AT_FDCWD if path[0] == "/" else open_descriptor(call, dirfd)
    try:
        return _direct(start, path, follow) or _walk(call, start, path, follow)
    finally:
        if start != raw.AT_FDCWD:
            os.close(start)


def _direct(start: int, path: str, follow: bool) -> Place | None:
    """The usual case: no symlink on the way, so the path means the same to us."""
    folder, slash, name = path.rpartition("/")
    if name in ("", ".", ".."):
        return None
    try:
        fd = (
            raw.openat2(start, folder + slash, _FOLDER, raw.RESOLVE_NO_SYMLINKS)
            if slash
            else os.dup(start)
        )
    except OSError as error:
        if error.errno == errno.ELOOP:
            return None
        if error.errno == errno.ENOENT:
            raise NoFolder(errno.ENOENT, "no such folder") from None
        raise
    place = Place(fd, name)
    return unless_link(place) if follow else place


def unless_link(place: Place) -> Place | None:
    if place.kind == stat.S_IFLNK:
        os.close(place.fd)
        return None
    return place


def _walk(call: Call, start: int, path: str, follow: bool) -> Place:
    """One name at a time, since /proc/self must mean the caller."""
    pending = _names(path)
    slash = "/" if path.endswith("/") else ""
    here = os.open("/", _FOLDER) if path[0] == "/" else os.dup(start)
    try:
        for _ in range(MAX_LINKS + 1):
            while pending and (text := _link_text(here, pending, follow)) is None:
                name = pending.pop()
                if not pending and name not in (".", ".."):
                    return Place(os.dup(here), name, slash)
                here = _enter(here, name)
            if not pending:
                return Place(os.dup(here))
            name = pending.pop()
            folder = long_paths.path_of(here)
            if folder == "/proc" and name in ("self", "thread-self"):
                text = f"{call.pid()}" + ("" if name == "self" else f"/task/{call.tid}")
            elif not pending and folder.startswith(f"/proc/{call.pid()}/"):
                # A link to one of the caller's open files, which may have no path.
                return Place(os.open(name + slash, os.O_PATH, dir_fd=here))
            assert text
            if not pending and text.endswith("/"):
                slash = "/"
            pending += _names(text)
            if text[0] == "/":
                here = _enter(here, "/")
        raise OSError(errno.ELOOP, "too many symlinks")
    finally:
        os.close(here)


def _names(path: str) -> list[str]:
    return [name for name in reversed(path.split("/")) if name]


def _link_text(folder: int, pending: list[str], follow: bool) -> str | None:
    if len(pending) == 1 and not follow:
        return None
    try:
        return os.readlink(pending[-1], dir_fd=folder)
    except OSError as error:
        if error.errno in (errno.EINVAL, errno.ENOENT):
            return None
        raise


def _enter(folder: int, name: str) -> int:
    inner = os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=folder)
    os.close(folder)
    return inner

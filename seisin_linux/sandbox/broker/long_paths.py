"""The path of a descriptor, also when it is longer than PATH_MAX.

A program can work at any depth by relative paths, but /proc/self/fd names nothing past PATH_MAX. So
a deep folder's path is found as getcwd(3) finds it: climb, and look for each folder in its parent.
A file has no `..`, so it is looked for in the deep folders that were lately in use.
"""

import errno
import os
import stat
from collections import deque
from contextlib import suppress

from ...linux import raw
from .call import PATH_MAX

MAX_PATH = 32 * 1024
_FOLDER = os.O_PATH | os.O_DIRECTORY
_NAME_MAX = 255
_STEP = PATH_MAX // 4 - 1  # characters, of which each may take four bytes
_recent: deque[str] = deque(maxlen=32)


class Unnamed(Exception):
    """The path is past MAX_PATH, or cannot be found. So nothing can be said about the file."""


def path_of(fd: int) -> str:
    try:
        path = os.readlink(f"/proc/self/fd/{fd}")
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        path = _long_path_of(fd)
    may_hold_long_paths = len(path) > _STEP - _NAME_MAX
    if may_hold_long_paths and path not in _recent and _is_folder(fd):
        _recent.appendleft(path)
    return path


def lstat(path: str) -> os.stat_result:
    if len(path) <= _STEP:
        return os.lstat(path)
    above, name = os.path.split(path)
    folder = _open_folder(above)
    try:
        return os.lstat(name, dir_fd=folder)
    finally:
        os.close(folder)


def entries_of(folder: str) -> list[tuple[str, bool, bool]]:
    """Each name in it, whether that is a folder's, and whether it is a symlink's."""
    fd = _open_folder(folder)
    try:
        with os.scandir(f"/proc/self/fd/{fd}") as entries:
            return [(e.name, e.is_dir(follow_symlinks=False), e.is_symlink()) for e in entries]
    finally:
        os.close(fd)


def _is_folder(fd: int) -> bool:
    return stat.S_ISDIR(os.fstat(fd).st_mode)


def _long_path_of(fd: int) -> str:
    with suppress(OSError):
        if path := _climb(fd) if _is_folder(fd) else _search(os.fstat(fd)):
            return path
    raise Unnamed


def _climb(fd: int) -> str | None:
    below, here = "", os.dup(fd)
    try:
        while len(below) < MAX_PATH - PATH_MAX:
            info, above = os.fstat(here), os.open("..", _FOLDER, dir_fd=here)
            os.close(here)
            here = above
            if (name := _name_in(here, info)) is None:
                return None
            below = f"/{name}{below}"
            with suppress(OSError):
                return os.readlink(f"/proc/self/fd/{here}") + below
        return None
    finally:
        os.close(here)


def _search(file: os.stat_result) -> str | None:
    for path in _recent:
        with suppress(OSError):
            folder = _open_folder(path)
            try:
                if name := _name_in(folder, file):
                    return f"{path}/{name}"
            finally:
                os.close(folder)
    return None


def _name_in(folder: int, file: os.stat_result) -> str | None:
    for name in os.listdir(f"/proc/self/fd/{folder}"):
        with suppress(FileNotFoundError):
            if os.path.samestat(os.lstat(name, dir_fd=folder), file):
                return name
    return None


def _open_folder(path: str) -> int:
    """Opens the path in pieces shorter than PATH_MAX, and follows no symlink."""
    here = os.open("/", _FOLDER)
    while path := path.lstrip("/"):
        step = path if len(path) <= _STEP else path[: path.rindex("/", 0, _STEP)]
        try:
            inner = raw.openat2(here, step, _FOLDER, raw.RESOLVE_NO_SYMLINKS)
        finally:
            os.close(here)
        here, path = inner, path[len(step) :]
    return here

"""Which files git tracks, read from its index as gitformat-index(5) describes it.

git itself is not asked: a launch runs nothing unconfined, as the first `git` on PATH may be one
that a role wrote.
"""

import os
import struct

from ....base.errors import Refusal
from ....base.files import read_limited
from .git_config import read_if_there, settings_in
from .git_layout import git_folder

MAX_BYTES = 1 << 30
_HEADER = struct.Struct(">4sII")
_STAT_SIZE = 40
_EXTENDED = 0x40  # in the first byte of an entry's flags


def tracked_paths(tree: str) -> list[bytes]:
    """Paths from the top of the tree. A submodule, or a folder left out of a sparse index, is one
    path. A split index may add files that were removed since it was split."""
    folder = git_folder(tree)
    if not folder or not os.path.lexists(f"{folder}/index"):
        return []
    common = os.path.join(folder, read_if_there(f"{folder}/commondir").strip())
    hash_size = (
        32 if ("extensions.objectformat", "sha256") in settings_in(f"{common}/config") else 20
    )
    paths, shared = _read_index(f"{folder}/index", hash_size)
    if shared.strip("0"):
        paths += _read_index(f"{folder}/sharedindex.{shared}", hash_size)[0]
    return [path for path in paths if path]  # a split index leaves out the names that it repeats


def _read_index(path: str, hash_size: int) -> tuple[list[bytes], str]:
    """The paths, and the name of the shared index that this one adds to."""
    data = read_limited(path, MAX_BYTES)
    try:
        signature, version, count = _HEADER.unpack_from(data)
        if signature != b"DIRC" or version not in (2, 3, 4):
            raise ValueError
        paths, end = _entries(data, version, count, hash_size)
    except (ValueError, IndexError, struct.error):
        cause = "git's index cannot be read, so tracked files cannot be told from generated ones"
        raise Refusal(cause, "remove this file, then run `git reset`", file=path) from None
    while end + 8 <= len(data) - hash_size:
        name, size = struct.unpack_from(">4sI", data, end)
        if name == b"link":
            return paths, data[end + 8 : end + 8 + hash_size].hex()
        end += 8 + size
    return paths, ""


def _entries(data: bytes, version: int, count: int, hash_size: int) -> tuple[list[bytes], int]:
    paths = []
    path = b""
    at = _HEADER.size
    for _ in range(count):
        flags = at + _STAT_SIZE + hash_size
        start = flags + (4 if data[flags] & _EXTENDED else 2)
        if version == 4:  # a path is the last one, less some bytes at its end, plus new ones
            dropped, start = _offset(data, start)
            end = data.index(0, start)
            path = path[: len(path) - dropped] + data[start:end]
            at = end + 1
        else:
            end = data.index(0, start)
            path = data[start:end]
            at += (end - at + 8) & ~7
        paths.append(path)
    return paths, at


def _offset(data: bytes, at: int) -> tuple[int, int]:
    """A number of variable width, as in a pack's OFS_DELTA, and where it ends."""
    value = -1
    for end in range(at, at + 4):
        value = (value + 1) << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    raise ValueError

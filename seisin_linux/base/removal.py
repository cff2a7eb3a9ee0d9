"""Removing what an agent made, however deep it is and whatever modes it has."""

import os
from contextlib import suppress

_HANDLE = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW


def remove_tree(name: str, parent: int) -> None:
    """Follows no symlink, and holds one descriptor at any depth. It stops at what will not go."""
    here = os.dup(parent)
    levels = [[name]]  # the names left in each folder on the way down
    with suppress(OSError):
        while levels[0]:
            if not levels[-1]:
                levels.pop()
                here = _step(here, "..")
                os.rmdir(levels[-1].pop(), dir_fd=here)
                continue
            try:
                os.unlink(levels[-1][-1], dir_fd=here)
                levels[-1].pop()
            except IsADirectoryError:
                here = _step(here, levels[-1][-1])
                os.chmod(f"/proc/self/fd/{here}", 0o700)
                levels.append(os.listdir(f"/proc/self/fd/{here}"))
    os.close(here)


def _step(folder: int, name: str) -> int:
    following = os.open(name, _HANDLE, dir_fd=folder)
    os.close(folder)
    return following

"""The symlinks in protected folders. What `.claude/skills` leads to is trusted as much as it is."""

import os
from collections.abc import Collection, Iterable, Iterator

from ...base.errors import Refusal
from .paths import within

MAX_FOLDERS = 10_000  # searched at each launch

# Agents keep whole checkouts in `.claude/worktrees` and its like.
_CHECKOUTS = (".git", "worktrees")


def links_in(
    folders: Iterable[str], root: str, unsearched: Collection[str], packages: Collection[str]
) -> Iterator[str]:
    """Each link in these real folders, and in the folders that those links lead to.

    The repository at `root` is never searched whole, nor are installed packages.
    """
    seen: set[str] = set()
    for start in folders:
        pending = [start]
        while pending:
            folder = pending.pop()
            if folder in seen or folder in unsearched or within(root, folder):
                continue
            seen.add(folder)
            if len(seen) > MAX_FOLDERS:
                cause = f"protected paths hold more than the limit of {MAX_FOLDERS:,} folders"
                raise Refusal(cause, "move what no program loads out of it", file=start)
            for entry in _entries(folder):
                searched = entry.name not in packages and entry.name not in _CHECKOUTS
                if entry.is_symlink():
                    yield entry.path
                    if searched and os.path.isdir(entry.path):
                        pending.append(os.path.realpath(entry.path))
                elif searched and entry.is_dir():
                    pending.append(entry.path)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []

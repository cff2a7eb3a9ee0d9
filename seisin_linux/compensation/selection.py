"""Which files a copy holds. In a large repository, those near the change; the rest is linked."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple


class CopyPlan(NamedTuple):
    copied: list[str]
    linked: list[str]  # whole folders, and single files


def select(paths: Collection[str], needed: Iterable[str], room: int) -> CopyPlan:
    """The folders on the way to a needed file are made. What else lies in them is copied, nearest
    and smallest first, while there is room."""
    if len(paths) <= room:
        return CopyPlan(sorted(paths), [])
    needed = set(needed)
    opened = {""}
    for path in needed:
        while path := os.path.dirname(path):
            opened.add(path)
    branches: dict[str, str | None] = dict.fromkeys(opened)

    def branch_of(path: str) -> str:
        """The entry of an opened folder that the path lies in, or is."""
        folder = path.rpartition("/")[0]
        if folder not in branches:
            above = folder
            while (parent := above.rpartition("/")[0]) not in opened:
                above = parent
            branches[folder] = above
        return branches[folder] or path

    entries = list(map(branch_of, paths))
    sizes = Counter(entries)
    linked = set()
    for entry in sorted(sizes, key=lambda e: (e not in paths, -e.count("/"), sizes[e], e)):
        if entry in needed or sizes[entry] <= room:
            room -= sizes[entry]
        else:
            linked.add(entry)
    copied = [path for path, entry in zip(paths, entries, strict=True) if entry not in linked]
    return CopyPlan(sorted(copied), sorted(linked))

"""Entries as people read them: one line for each file that was added, modified, removed, renamed or
given another mode."""

from typing import Literal, NamedTuple

from .entries import TouchedPath, renames

# "generated" counts a folder's paths. "unknown" stands for what has no notes.
Kind = Literal["added", "modified", "removed", "renamed", "mode", "generated", "unknown"]


class FileChange(NamedTuple):
    path: str
    kind: Kind
    at: int
    unkept: str | None = None  # a key of `wording.WHY_UNKEPT`
    entry: TouchedPath | None = None
    source: TouchedPath | None = None  # of a rename
    paths: int = 1  # how many this line stands for


def changes_in(entries: list[TouchedPath]) -> list[FileChange]:
    """A folder that came or went is listed only if nothing in it is."""
    sources = renames(entries)
    moved = {source.path for source in sources.values()}
    filled = {entry.path.rpartition("/")[0] for entry in entries if entry.changed}
    changes = []
    for entry in entries:
        before, after = entry.before, entry.after
        source = sources.get(entry.path)
        implied = entry.path in filled and not (before.mode and after.mode)
        if entry.changed and not implied and entry.path not in moved:
            kind = "renamed" if source else _kind_of(entry)
            unkept = entry.unkept or (source.unkept if source else None)
            changes.append(FileChange(entry.path, kind, entry.last, unkept, entry, source))
    return changes


def _kind_of(entry: TouchedPath) -> Kind:
    before, after = entry.before, entry.after
    if not (before.mode and after.mode):
        return "removed" if before.mode else "added"
    only_mode = before.mode != after.mode and before.mode >> 12 == after.mode >> 12
    return "mode" if only_mode and not entry.edited else "modified"

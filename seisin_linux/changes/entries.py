"""A path's state before a run and after it, with the content that leads back."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, get_args

from .contents import Content, content_from, is_count
from .states import State, checked_path, state_from

# Why the state before cannot be restored.
Unkept = Literal["too_large", "over_cap", "disk_full", "unreadable", "overwritten", "foreign"]
# Why the state after may not be the run's own doing.
Doubt = Literal["shared", "killed"]
_UNKEPT, _DOUBTS = ((None, *get_args(words)) for words in (Unkept, Doubt))


class TouchedPath(NamedTuple):
    """One that is not `changed` is listed only because undo may need it: another name of a file
    that did change, or a folder that is closed to its own owner."""

    path: str
    before: State
    after: State
    changed: bool
    edited: bool  # a file before and after, with other bytes
    first: int  # when the run first touched it, and last
    last: int
    old: Content | None = None  # None also if the file was never written, and only moved
    new: Content | None = None
    unkept: Unkept | None = None
    doubt: Doubt | None = None


def from_rows(rows: Iterable[list[Any]]) -> list[TouchedPath]:
    """Raises ValueError or TypeError for rows that we did not write."""
    entries = [
        TouchedPath(
            path=checked_path(path),
            before=state_from(before),
            after=state_from(after),
            changed=changed,
            edited=edited,
            first=first,
            last=last,
            old=content_from(old),
            new=content_from(new),
            unkept=unkept,
            doubt=doubt,
        )
        for path, before, after, changed, edited, first, last, old, new, unkept, doubt in rows
    ]
    for each in entries:
        is_worded = each.unkept in _UNKEPT and each.doubt in _DOUBTS
        if not (is_worded and is_count(each.first) and is_count(each.last)):
            raise ValueError(each.path)
    return entries


def renames(entries: Iterable[TouchedPath]) -> dict[str, TouchedPath]:
    """For each new name of a file whose old name is gone, the entry of the old one."""
    changed = [entry for entry in entries if entry.changed]
    gone = {e.before.identity: e for e in changed if e.before.is_leaf and not e.after.is_leaf}
    return {
        entry.path: gone.pop(entry.after.identity)
        for entry in changed
        if entry.after.is_leaf and not entry.before.is_leaf and entry.after.identity in gone
        if entry.after.is_file == gone[entry.after.identity].before.is_file
    }

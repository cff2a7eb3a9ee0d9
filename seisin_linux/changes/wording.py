"""The sentences in which changes are told, for the commands, a run's summary and `watch`."""

from typing import TYPE_CHECKING

from ..journal.render import plural
from .store import End, Header

if TYPE_CHECKING:
    from .listing import FileChange

WHY_UNKEPT = {
    "too_large": "it was too large to copy",
    "over_cap": "the store had reached its cap",
    "disk_full": "the store's disk was full",
    "unreadable": "it could not be read",
    "overwritten": "it was changed by a way that the broker does not see",
    "foreign": "it changed through a hard link, and the run could not write this name",
    "no_broker": "the run had no broker",
    "off": "SEISIN_CHANGES was 0",
    "missed": "some writes could not be noted",
}
WHY_DOUBTED = {
    "shared": "somebody else changed it too while the run lasted",
    "killed": "it changed after the run was killed",
}


def counted(header: Header, end: End) -> str:
    """As in `3 files changed (1 cannot be undone), 12 generated`."""
    if header.blind:
        return f"changes were not recorded: {WHY_UNKEPT[header.blind]}"
    text = f"{plural(end.files, 'file')} changed"
    text += f" ({end.unkept:,} cannot be undone)" if end.unkept else ""
    text += f", {sum(end.generated.values()):,} generated" if end.generated else ""
    return text + (f", and {plural(end.missed, 'write')} not noted" if end.missed else "")


def doubt_of(change: "FileChange") -> str | None:
    doubts = (entry.doubt for entry in (change.entry, change.source) if entry and entry.doubt)
    return next((WHY_DOUBTED[doubt] for doubt in doubts), None)


def remark_on(change: "FileChange") -> str:
    entry, remarks = change.entry, []
    if entry and change.kind == "mode":
        remarks.append(f"{entry.before.mode & 0o7777:o} -> {entry.after.mode & 0o7777:o}")
    if change.kind == "generated":
        remarks.append(f"{plural(change.paths, 'path')}, not kept")
    if change.unkept:
        remarks.append(f"cannot undo: {WHY_UNKEPT[change.unkept]}")
    return "; ".join(filter(None, [*remarks, doubt_of(change)]))


def name_of(header: Header) -> str:
    if header.undoes:
        return f"{header.id}, which took back {header.undoes}"
    return f"run {header.id} of {header.role}"

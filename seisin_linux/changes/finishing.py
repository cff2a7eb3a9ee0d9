"""Closing a record, and reading one whatever state it is in."""

import ctypes
import fcntl
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from ..base.errors import Refusal
from ..linux import raw
from .comparing import DiskComparison
from .contents import Content, NewContents
from .entries import TouchedPath, from_rows
from .listing import changes_in
from .notes import read_missed
from .replay import replay
from .scope import RecordScope
from .states import Disk
from .store import DAMAGE, End, Record, limits, now

# A run whose supervisor and reaper both die may have written for this long after its last note.
_UNNOTED = 2 * 10**9
_PUNCH_HOLE = 0x3  # FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE
_BLOCK = 4096


class RecordContents(NamedTuple):
    entries: list[TouchedPath]
    end: End
    is_open: bool = False  # the run is live, or the undo was interrupted: this is how it stands


def outcome_of(record: Record) -> RecordContents:
    """It closes the record of a run that was killed, if nobody has yet."""
    if not (end := record.end()):
        if record.is_live() or record.header.undoes:
            with suppress(FileNotFoundError):  # it has just ended
                found = _compare(record, RecordScope.of(record.header), None, None)
                if not record.end():
                    return found._replace(is_open=True)
        else:
            with _locked(record.header.run_folder):  # the reaper may be at it right now
                pass
        return finish(record, RecordScope.of(record.header), killed=True)
    try:
        return RecordContents(from_rows(record.load("entries")) if end.size else [], end)
    except (OSError, *DAMAGE):
        cause = f"the record of {record.header.id} is damaged, or has just been pruned"
        raise Refusal(cause, "name another run", file=record.folder) from None


def finish(
    record: Record,
    scope: RecordScope,
    *,
    killed: bool = False,
    missed: int = 0,
    generated: dict[str, int] | None = None,
) -> RecordContents:
    """Unless `killed`, the run has only just ended, and the disk is as it left it. If the disk is
    too full to close the record, its notes stay, and the next reader tries again."""
    with _locked(record.folder):
        if record.end():
            return outcome_of(record)
        alive_until = _last_sign_of_life(record) + _UNNOTED if killed else None
        try:
            disk = Disk(record.header.root)
            with closing(NewContents(record, disk, limits().cap // 8)) as contents:
                entries, end, _ = _compare(record, scope, contents, alive_until, generated)
        except OSError:
            entries, end, _ = _compare(record, scope, None, alive_until, generated)
        end = end._replace(missed=max(missed, end.missed), killed=killed)
        if alive_until:
            end = end._replace(at=min(end.at, alive_until // 10**6))
        with suppress(OSError):
            end = _close(record, entries, end)
        return RecordContents(entries, end)


def _compare(
    record: Record,
    scope: RecordScope,
    contents: NewContents | None,
    alive_until: int | None,
    generated: dict[str, int] | None = None,
) -> RecordContents:
    trails, counted, damaged = replay(record)
    comparison = DiskComparison(record, scope, trails, contents=contents, alive_until=alive_until)
    entries = comparison.entries()
    changes = changes_in(entries)
    end = End(
        at=now(),
        files=len(changes),
        unkept=sum(bool(change.unkept) for change in changes),
        missed=read_missed(record) + damaged,
        generated=dict(Counter(generated or counted) + comparison.generated),
        rules=scope.rules_that_allow(trails) if trails else (),
    )
    return RecordContents(entries, end)


def _close(record: Record, entries: list[TouchedPath], end: End) -> End:
    needed = {content for entry in entries for content in (entry.old, entry.new) if content}
    if entries:
        record.save("entries", entries)
        size = sum(content.size for content in needed) + os.path.getsize(record.file("entries"))
        end = end._replace(size=size)
    record.save("end", end._asdict())
    _drop_all_but(record, needed)
    return end


def _drop_all_but(record: Record, needed: set[Content]) -> None:
    """Much of what was kept ended as it began."""
    files = {content.file for content in needed}
    linked = [f"removed/{name}" for name in _names_in(record.file("removed"))]
    for name in ("notes", "settled", "old", "new", *linked):
        if name not in files:
            with suppress(FileNotFoundError):
                os.unlink(record.file(name))
    with suppress(OSError):
        os.rmdir(record.file("removed"))
    for name in files & {"old", "new"}:
        with open(record.file(name), "r+b") as file:
            last = Content(name, os.fstat(file.fileno()).st_size, 0)
            at = 0
            for _, offset, size in (*sorted(c for c in needed if c.file == name), last):
                if offset - at > _BLOCK:
                    hole = ctypes.c_int64(at), ctypes.c_int64(offset - at)
                    raw.libc.fallocate(file.fileno(), _PUNCH_HOLE, *hole)
                at = offset + size


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def _last_sign_of_life(record: Record) -> int:
    logs = filter(os.path.exists, map(record.file, ("header", "notes", "settled")))
    return max((os.stat(path).st_mtime_ns for path in logs), default=0)


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    try:
        fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        yield  # it is gone, so nobody holds it
        return
    try:
        fcntl.flock(fd, fcntl.LOCK_EX)
        yield
    finally:
        os.close(fd)

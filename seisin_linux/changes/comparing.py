"""Comparing the paths that a run touched with the disk, which gives its entries."""

import os
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from ..policy.rules.paths import within
from .contents import Content, NewContents, are_equal, on_disk, stored
from .entries import Doubt, TouchedPath, Unkept
from .notes import Kept
from .replay import Original, Trail, differ
from .scope import RecordScope
from .states import ABSENT, Disk, Identity, State
from .store import Record

_UNKEPT: dict[int, Unkept] = {
    Kept.TOO_LARGE: "too_large",
    Kept.OVER_CAP: "over_cap",
    Kept.DISK_FULL: "disk_full",
    Kept.UNREADABLE: "unreadable",
}


class DiskComparison:
    """`alive_until` is given for a run that was killed: what changed later is not its doing."""

    def __init__(
        self,
        record: Record,
        scope: RecordScope,
        trails: dict[str, Trail],
        *,
        contents: NewContents | None = None,
        alive_until: int | None = None,
    ):
        self._record, self._scope, self._trails = record, scope, trails
        self._contents, self._alive_until = contents, alive_until
        self._disk = Disk(record.header.root)
        self.generated: Counter[str] = Counter()
        self._add_made_folders()
        self._now = {path: self._disk.look(path) for path in trails}
        self._foreign: set[str] = set()
        self._add_other_names()
        self._holders = {s.identity: path for path, s in self._now.items() if s.is_leaf}
        self._new: dict[Identity, Content | None] = {}
        for trail in trails.values():
            if trail.new and (path := self._holders.get(trail.new[0].identity)):
                now, then = self._now[path], trail.new[0]
                if now.ctime == then.ctime and now.looks_like(then):
                    self._new[now.identity] = trail.new[1]

    def entries(self) -> list[TouchedPath]:
        found = [entry for path in sorted(self._trails) if (entry := self._entry(path))]
        changed = [entry for entry in found if entry.changed]
        files = {s.identity for e in changed for s in (e.before, e.after) if s.is_leaf}
        return [e for e in found if e.changed or e.before.is_folder or e.before.identity in files]

    def _add_made_folders(self) -> None:
        for folder in self._record.header.made:
            times = [trail.first for path, trail in self._trails.items() if within(path, folder)]
            if times:
                self._trails[folder] = Trail(ABSENT, None, min(times))

    def _add_other_names(self) -> None:
        """A file with hard links changes under names that the run never used. Only then is the
        repository walked, to find them."""
        wanted = {
            t.before.inode: t
            for path, t in self._trails.items()
            if t.original and t.original.names < t.before.links
            if t.original.kept or differ(t.before, self._now[path])
        }
        if not (wanted and self._scope.rules):
            return
        for path, inode in self._walk():
            if (trail := wanted.get(inode)) and path not in self._trails:
                state = self._disk.look(path)
                if state.identity == trail.before.identity:
                    self._trails[path] = Trail(trail.before, trail.original, trail.first)
                    self._now[path] = state
                    if not self._scope.may_write(self._absolute(path)):
                        self._foreign.add(path)

    def _walk(self) -> Iterator[tuple[str, int]]:
        pending = [""]
        while pending:
            folder = pending.pop()
            with suppress(OSError), os.scandir(self._absolute(folder)) as found:
                for each in found:
                    if not each.is_dir(follow_symlinks=False):
                        yield folder + each.name, each.inode()
                    elif self._scope.records_in(each.path):
                        pending.append(f"{folder}{each.name}/")

    def _absolute(self, path: str) -> str:
        return f"{self._disk.root}/{path}"

    def _entry(self, path: str) -> TouchedPath | None:
        trail, after = self._trails[path], self._now[path]
        before, original = trail.before, trail.original
        if before.mode == after.mode == 0 or self._counts_as_generated(path, before, after):
            return None
        edited = bool(original and before.is_file and after.is_file) and self._is_edited(path)
        relinked = before.is_leaf and before.identity != after.identity
        changed = (
            edited
            or (before.mode, before.target) != (after.mode, after.target)
            or (relinked and max(before.links, after.links) > 1)
        )
        if not changed:
            closed = before.is_folder and before.mode & stat.S_IRWXU != stat.S_IRWXU
            linked = before.is_leaf and max(before.links, after.links) > 1
            if not (closed or linked) or path in self._foreign:
                return None
        old, unkept = self._old(original) if original and before.is_file else (None, None)
        if before.mode < 0 or path in self._foreign:
            unkept = "unreadable" if before.mode < 0 else "foreign"
        return TouchedPath(
            path=path,
            before=before,
            after=after,
            changed=changed,
            edited=edited,
            first=trail.first,
            last=trail.last,
            old=old,
            new=self._new_content(path) if changed else None,
            unkept=unkept if changed else None,
            doubt=self._doubt(trail, after),
        )

    def _counts_as_generated(self, path: str, before: State, after: State) -> bool:
        """The hook passes over whole folders only. Single generated names end here."""
        absolute = self._absolute(path)
        if not self._scope.is_generated(absolute):
            return False
        folder = self._scope.generated_folder(absolute)
        if before.is_folder or after.is_folder:
            return folder is not None
        if differ(before, after):
            self.generated[os.path.dirname(path) or "."] += 1
        return True

    def _is_edited(self, path: str) -> bool:
        original, after = self._trails[path].original, self._now[path]
        assert original
        is_itself = after.identity == original.state.identity
        if is_itself and original.kept in (Kept.NOT_YET, Kept.LINKED):
            return False  # the run never opened it for writing
        if is_itself and original.content is None:
            return after.ctime != original.when_kept.ctime
        old, _ = self._old(original)
        if old is None or old.size != after.size:
            return True
        return not are_equal(stored(self._record, old), on_disk(self._disk, path, after))

    def _old(self, original: Original) -> tuple[Content | None, Unkept | None]:
        holder = self._holders.get(original.state.identity)
        if original.kept in _UNKEPT:
            return None, _UNKEPT[original.kept]
        if original.kept == Kept.COPIED:
            return original.content, None
        if holder:  # it was only moved, so it is its own old content
            return self._new_content(holder), None
        if original.content and self._is_intact(original.content, original.when_kept):
            return original.content, None
        return None, "overwritten"

    def _is_intact(self, linked: Content, state: State) -> bool:
        """A descriptor that was open when the file was removed can still write to it."""
        try:
            found = os.lstat(self._record.file(linked.file))
        except OSError:
            return False
        return (found.st_ino, found.st_size, found.st_mtime_ns) == (
            state.inode,
            state.size,
            state.mtime,
        )

    def _new_content(self, path: str) -> Content | None:
        state = self._now[path]
        if not state.is_file:
            return None
        if self._contents and state.identity not in self._new:
            self._new[state.identity] = self._contents.keep(path, state)
        return self._new.get(state.identity)

    def _doubt(self, trail: Trail, after: State) -> Doubt | None:
        if trail.is_shared:
            return "shared"
        if self._alive_until is None:
            return "shared" if trail.settled and differ(trail.settled, after) else None
        if trail.settled:
            return "killed" if differ(trail.settled, after) else None
        return "killed" if after.is_leaf and after.ctime > self._alive_until else None

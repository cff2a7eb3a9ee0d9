"""Deciding what an undo would do, whether anything stands in its way, and carrying it out."""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from ..base.errors import Refusal
from ..base.text import printable
from ..policy.rules.paths import within
from .contents import Content, are_equal, begins, is_whole, on_disk, stored
from .entries import TouchedPath, renames
from .finishing import RecordContents, finish, outcome_of
from .hook import KeepingHook
from .listing import FileChange, changes_in
from .notes import read_notes
from .pruning import tidy
from .restoring import Restorer
from .scope import RecordScope
from .states import Disk, Identity, State
from .store import End, Header, Record, Store, limits, now
from .wording import WHY_DOUBTED, WHY_UNKEPT

_ROUND = 1000  # milliseconds: a path gets one note in a round, so a later touch may be this late


class UndoPlan(NamedTuple):
    outcome: RecordContents
    chosen: list[TouchedPath]
    changes: list[FileChange]  # those that are still to be taken back
    conflicts: dict[str, str]  # by path: why undoing it would lose somebody else's work
    unkept: dict[str, str]  # by path: why it cannot be undone


class Undone(NamedTuple):
    id: str
    end: End  # of the undo's own record
    failed: dict[str, str]
    left: list[str]  # folders of the run's that hold other files by now


class Undo:
    """One at a time in a repository: making one waits for the others."""

    def __init__(self, store: Store, record: Record, cleanup: ExitStack):
        self._store, self._record, self._cleanup = store, record, cleanup
        header = record.header
        lock = os.open(store.folder, os.O_RDONLY | os.O_DIRECTORY)
        cleanup.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)
        if record.is_live():
            raise Refusal(f"run {header.id} is still going", "end it first; `ps` shows it")
        if os.path.realpath(header.root) != header.root or not os.path.isdir(header.root):
            cause = f"the run worked in {printable(header.root)}, which is no longer there"
            raise Refusal(cause, "put that folder back")
        self._disk = Disk(header.root)
        later = (each for each in store.newest_first() if each.header.undoes == header.id)
        latest = next((each for each in later if each.folder > record.folder), None)
        self._interrupted = latest if latest and not latest.end() else None
        notes = read_notes(self._interrupted) if self._interrupted else ()
        self._begun = {note.path for note in notes}

    def plan(self, paths: Sequence[str]) -> UndoPlan:
        """`paths` are from the root. With none, it is all that the run changed."""
        outcome = outcome_of(self._record)
        chosen = [] if self._record.header.blind else _choose(outcome.entries, paths)
        now = {entry.path: self._disk.look(entry.path) for entry in outcome.entries}
        held = {state.identity for state in now.values() if state.is_leaf}
        unkept = {e.path: why for e in chosen if (why := self._why_unkept(e, held))}
        if self._record.header.blind or outcome.end.missed:
            unkept["."] = WHY_UNKEPT[self._record.header.blind or "missed"]
        # A renamed file that cannot go back to its old name must stay under the new.
        stuck = {e.before.identity for e in chosen if e.path in unkept and e.before.is_leaf}
        stuck_names = {
            path for path, e in renames(chosen).items() if e.before.identity in stuck
        } | unkept.keys()
        chosen = [entry for entry in chosen if entry.path not in stuck_names]
        due = [e for e in chosen if not self._is_as_before(e, now[e.path])]
        conflicts = {
            e.path: why for e in due if (why := self._conflict(e, now[e.path], outcome.end))
        }
        conflicts = dict(self._shared_with_runs(due, outcome.end)) | conflicts
        conflicts |= self._obstacles(due, {entry.path for entry in chosen})
        relinked = [e for e in chosen if e.changed and _is_relinked(e, now[e.path])]
        waiting = {entry.path for entry in (*due, *relinked)}
        changes = [
            change
            for change in changes_in(chosen)
            if change.path in waiting or (change.source and change.source.path in waiting)
        ]
        return UndoPlan(
            outcome, chosen if waiting or self._begun else [], changes, conflicts, unkept
        )

    def carry_out(self, plan: UndoPlan) -> Undone:
        settings = limits()
        try:
            own, held = self._own_record(settings.age)
            self._cleanup.callback(os.close, held)
            scope = RecordScope(own.header.root)
            hook = KeepingHook(own, scope, settings.cap)
        except OSError as error:
            cause = f"cannot keep what the undo would replace: {error.strerror}"
            raise Refusal(cause, "free some space", file=self._store.folder) from None
        restorer = Restorer(self._record, plan.outcome.entries, plan.chosen, hook)
        restorer.restore()
        tidy(self._store, settings, has_grown=False)
        # Last, as until then running the same command again means going on, and not going back.
        end = finish(own, scope, missed=hook.missed).end
        return Undone(own.header.id, end, restorer.failed, restorer.left)

    def _own_record(self, age: int) -> tuple[Record, int]:
        if self._interrupted:
            return self._interrupted, self._interrupted.hold()
        of = self._record.header
        header = Header(
            id=f"undo-{os.urandom(4).hex()}",
            role=of.role,
            root=of.root,
            started=now(),
            expires=now() + age,
            undoes=of.id,
            state_dir=of.state_dir,
        )
        return self._store.create(header)

    def _why_unkept(self, entry: TouchedPath, held: set[Identity]) -> str | None:
        if entry.unkept:
            return WHY_UNKEPT[entry.unkept]
        if entry.changed and entry.old and not is_whole(self._record, entry.old):
            return "its copy in the store is cut short"
        is_lost = entry.before.is_file and not entry.old and entry.before.identity not in held
        if entry.changed and is_lost and entry.path not in self._begun:
            return "it was too large to copy, and has been replaced since"
        return None

    def _holds(self, path: str, now: State, state: State, content: Content | None) -> bool:
        if not (now.is_file and content):
            return now.looks_like(state)
        if now.ctime == state.ctime and now.looks_like(state):
            return True
        if (now.mode, now.size) != (state.mode, content.size):
            return False
        if now.looks_like(state) and not os.access(f"{self._disk.root}/{path}", os.R_OK):
            return True
        return are_equal(stored(self._record, content), on_disk(self._disk, path, now))

    def _is_as_before(self, entry: TouchedPath, now: State) -> bool:
        if entry.edited and now.ctime == entry.after.ctime and now.looks_like(entry.after):
            return False  # a write that came within the clock's tick leaves the times as they were
        return self._holds(entry.path, now, entry.before, entry.old)

    def _conflict(self, entry: TouchedPath, now: State, end: End) -> str | None:
        if entry.path in self._begun and self._is_half_restored(entry, now):
            return None
        if entry.after.mode < 0:  # it lay in a folder that the run had closed
            return "it has changed since" if now.is_leaf and now.ctime > end.at * 10**6 else None
        if not self._holds(entry.path, now, entry.after, entry.new):
            return "it has changed since" if now.mode else "it has been removed since"
        return WHY_DOUBTED[entry.doubt] if entry.doubt else None

    def _is_half_restored(self, entry: TouchedPath, now: State) -> bool:
        """Is it a state that the interrupted undo could have left, and that holds nothing new?"""
        if not now.is_file:
            return not now.is_symlink or now.target in (entry.before.target, entry.after.target)
        if now.identity == entry.before.identity and not entry.old:
            return True
        return not now.size or any(
            begins(on_disk(self._disk, entry.path, now), stored(self._record, content))
            for content in self._contents_of(entry)
        )

    def _contents_of(self, entry: TouchedPath) -> Iterator[Content]:
        yield from filter(None, (entry.old, entry.new))
        if entry.before.is_file and not entry.old:
            yield Restorer.spare_for(entry.before)

    def _shared_with_runs(self, due: list[TouchedPath], end: End) -> Iterator[tuple[str, str]]:
        """The notes of two runs tell exactly when they wrote the same file."""
        own = self._record
        ours = {entry.path: entry for entry in due if entry.before.is_leaf or entry.after.is_leaf}
        for other in self._store.newest_first():
            header = other.header
            if header.started > end.at or header.root != own.header.root:
                continue
            ended = other.end()
            if other.folder == own.folder or (ended and ended.at < own.header.started):
                continue
            try:
                entries, ended, _ = outcome_of(other)
            except Refusal:
                continue  # it has just been pruned
            for theirs in entries:
                entry = ours.get(theirs.path)
                latest = min(theirs.last + _ROUND, ended.at)
                if entry and theirs.changed and entry.first <= latest and theirs.first <= end.at:
                    yield entry.path, f"{header.role} changed it too, in run {header.id}"

    def _obstacles(self, due: list[TouchedPath], chosen: set[str]) -> dict[str, str]:
        """Folders that the undo needs, or needs gone, and that are not as the run left them."""
        found = {}
        needed = {os.path.dirname(entry.path) for entry in due if entry.before.mode}
        for folder in needed - chosen - {""}:
            if not (state := self._disk.look(folder)).is_folder and state.mode >= 0:
                found[folder] = f"this folder has been {'replaced' if state.mode else 'removed'}"
        for entry in due:
            if entry.before.is_leaf and entry.after.is_folder:
                for folder, folders, files in os.walk(f"{self._disk.root}/{entry.path}"):
                    inner = os.path.relpath(folder, self._disk.root)
                    if not self._disk.look(inner).is_folder:
                        break
                    if {f"{inner}/{name}" for name in (*folders, *files)} - chosen:
                        found[entry.path] = "this folder holds files that are not the run's"
        return found


def _is_relinked(entry: TouchedPath, now: State) -> bool:
    """It has the right bytes, and still is the file that the run put there."""
    return now.is_leaf and now.identity == entry.after.identity != entry.before.identity


def _choose(entries: list[TouchedPath], paths: Sequence[str]) -> list[TouchedPath]:
    """With a path come its other names, the other end of its rename, and the folders above it."""
    picked = {e.path for e in entries if e.changed and _is_among(e.path, paths)}
    for path in paths:
        if not any(_is_among(each, [path]) for each in picked):
            cause = f"the run did not change {printable(path)}"
            fix = "`seisin-linux changes` lists what it changed, and `log runs` the ids of runs"
            raise Refusal(cause, fix)
    for new, source in renames(entries).items():
        if picked & {new, source.path}:
            picked |= {new, source.path}
    files = {e.before.identity for e in entries if e.path in picked and e.before.is_leaf}
    picked |= {e.path for e in entries if e.changed and e.edited and e.before.identity in files}
    above: set[str] = set()
    for path in picked:
        while (path := os.path.dirname(path)) and path not in above:
            above.add(path)
    return [
        entry
        for entry in entries
        if entry.path in picked
        or (entry.path in above and entry.before.is_folder and _is_in_the_way(entry))
    ]


def _is_in_the_way(folder: TouchedPath) -> bool:
    return not folder.after.is_folder or folder.after.mode & 0o700 != 0o700


def _is_among(path: str, chosen: Sequence[str]) -> bool:
    return not chosen or any(each == "." or within(path, each) for each in chosen)

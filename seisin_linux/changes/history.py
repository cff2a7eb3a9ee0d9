"""Across records: which runs are meant, what they changed, and who changed a path last."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from ..base.errors import Refusal
from ..base.text import printable
from ..base.variables import RUN_ID
from ..journal.escape import escape
from ..journal.query import Filter, read_runs
from ..journal.render import timestamp
from ..policy.rules.paths import within
from ..policy.rules.patterns import parse_pattern, split
from .finishing import RecordContents, outcome_of
from .listing import FileChange, changes_in
from .states import Disk
from .store import Record, Store, now
from .wording import WHY_UNKEPT, doubt_of

_TICK = 10  # milliseconds: file times come from a coarse clock


class RunChanges(NamedTuple):
    record: Record
    outcome: RecordContents
    changes: list[FileChange]


def open_store(root: str) -> Store:
    if os.environ.get(RUN_ID):
        cause = "the record of changes is for the person outside a run"
        raise Refusal(cause, "run this command in another terminal")
    return Store.of(root)


def named(store: Store, id: str) -> Record:
    if record := store.find(id):
        return record
    cause = f"there is no record of what a run `{printable(id[:80])}` changed; it may be pruned"
    raise Refusal(cause, "`seisin-linux changes --since 14d` lists those that there are")


def latest(store: Store, state_dir: str, role: str | None = None) -> Record | None:
    """The last run or undo. The journal is asked too, or a run with no record would be passed over
    in silence, and the one before it taken for the last."""
    # `check --verify` and `wire` make runs of their own, which they journal elsewhere.
    ours = (r for r in store.newest_first() if r.header.state_dir == state_dir)
    record = next((r for r in ours if role in (None, r.header.role)), None)
    since = record.header.started if record else None
    runs = []
    with suppress(Refusal):
        runs = read_runs(state_dir, Filter(role=role, since=since))
    if runs and (runs[-1].started or 0) > (since or 0) and not store.find(runs[-1].id):
        cause = f"what the last run, {printable(runs[-1].id)}, changed is not on record"
        raise Refusal(cause, "name an earlier run; `seisin-linux log runs` lists them")
    return record


def since(store: Store, start: int, role: str | None = None) -> list[Record]:
    """Those that had not ended by then, oldest first."""
    found = (r for r in store.newest_first() if role in (None, r.header.role))
    return [r for r in found if (end := r.end()) is None or end.at >= start][::-1]


def choose(
    store: Store, state_dir: str, run: str | None, role: str | None, start: int | None
) -> list[Record]:
    if run is not None:
        record = named(store, run)
        return [record] if role in (None, record.header.role) else []
    if start is not None:
        return since(store, start, role)
    return list(filter(None, [latest(store, state_dir, role)]))


def to_undo(
    store: Store, root: str, state_dir: str, words: list[str], role: str | None = None
) -> tuple[Record, list[str]]:
    """The record and the paths that `undo [RUN] [PATH...]` names."""
    first = words[0] if words else ""
    is_run = store.find(first) or re.fullmatch(r"[0-9a-f]{12}|undo-[0-9a-f]{8}", first)
    record = named(store, first) if is_run else latest(store, state_dir, role)
    if record is None:
        whose = "" if role is None else f" of `{printable(role[:80])}`"
        raise Refusal(f"no run{whose} is on record", "`seisin-linux run` records what it changes")
    if role not in (None, record.header.role):
        raise Refusal(f"{first} is a run of {record.header.role}", "leave out the run, or --role")
    if record.header.undoes and not record.end():
        if is_run and not record.is_live():
            fix = f"finish it first: seisin-linux undo {record.header.undoes}"
            raise Refusal(f"{first} was interrupted", fix)
        record = record if is_run else named(store, record.header.undoes)
    typed = words[1:] if is_run else words
    return record, [_from_root(path, (record.header.root, root)) for path in typed]


def _from_root(typed: str, roots: Iterable[str]) -> str:
    """As it is written: a symlink in the repository may be the run's own."""
    path = os.path.abspath(typed)
    real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    for each, root in product((path, real), roots):
        if within(each, root):
            return os.path.relpath(each, root)
    raise Refusal(f"{printable(typed)} is outside the repository", "name a path in it")


def report(record: Record, pattern: str | None = None) -> RunChanges:
    outcome = outcome_of(record)
    end, blind = outcome.end, record.header.blind
    changes = changes_in(outcome.entries)
    if blind == "no_broker":
        changes += _by_their_times(record, now() if outcome.is_open else end.at)
    changes += (
        FileChange(folder, "generated", end.at, paths=count)
        for folder, count in sorted(end.generated.items())
    )
    if pattern is not None:
        covers = parse_pattern(pattern).covers
        changes = [c for c in changes if any(covers(split(path)) for path in _paths_of(c))]
    if blind or end.missed:
        changes.append(FileChange(".", "unknown", end.at, blind or "missed", paths=end.missed or 1))
    return RunChanges(record, outcome, changes)


def _paths_of(change: FileChange) -> Iterable[str]:
    return (change.path, change.source.path) if change.source else (change.path,)


def _by_their_times(record: Record, until: int) -> Iterator[FileChange]:
    """With no notes, the files of the territory that changed while the run lasted."""
    disk, start = Disk(record.header.root), record.header.started - _TICK
    for top in record.header.territory:
        for folder, _, names in os.walk(f"{disk.root}/{top}"):
            for path in sorted(os.path.relpath(f"{folder}/{name}", disk.root) for name in names):
                state = disk.look(path)
                if start <= (at := state.ctime // 10**6) <= until:
                    is_new = state.birth // 10**6 >= start
                    yield FileChange(path, "added" if is_new else "modified", at, "no_broker")


def last_changes(root: str, typed: list[str]) -> list[tuple[Record, FileChange] | None]:
    """For each path, the latest change on record to it or to anything in it."""
    paths = [os.path.join(os.path.realpath(os.path.dirname(p)), os.path.basename(p)) for p in typed]
    paths = [os.path.normpath(path) for path in paths]
    found: dict[str, tuple[Record, FileChange]] = {}
    for record in open_store(root).newest_first():
        end, top = record.end(), record.header.root
        ended = end.at if end else now()
        asked = [p for p in paths if within(p, top) and (p not in found or found[p][1].at < ended)]
        if not asked or (end and not end.files and not record.header.blind):
            continue
        for change in report(record).changes:
            own = [f"{top}/{path}" for path in _paths_of(change)]
            for path in asked if change.kind not in ("unknown", "generated") else ():
                is_later = path not in found or found[path][1].at < change.at
                if is_later and any(within(each, path) for each in own):
                    found[path] = record, change
    return [found.get(path) for path in paths]


def as_json(record: Record, change: FileChange) -> dict[str, Any]:
    entry, source = change.entry, change.source or change.entry
    modes = (source.before.mode, entry.after.mode) if entry and source else (0, 0)
    return {
        "path": escape(change.path),
        "change": change.kind,
        "run": record.header.id,
        "role": record.header.role,
        "time": timestamp(change.at),
        "from": escape(change.source.path) if change.source else None,
        "old_mode": f"{modes[0]:06o}" if modes[0] > 0 else None,
        "new_mode": f"{modes[1]:06o}" if modes[1] > 0 else None,
        "count": change.paths,
        "kept": not change.unkept and change.kind != "generated",
        "why_not_kept": WHY_UNKEPT[change.unkept] if change.unkept else None,
        "doubt": doubt_of(change),
        "undoes": record.header.undoes,
    }

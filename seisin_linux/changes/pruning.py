"""Keeping the store within its age limit and its cap. A live run's record is never removed."""

import os
from contextlib import suppress
from typing import NamedTuple

from ..base.errors import Refusal
from ..base.variables import RUN_ID
from .store import DAY, Limits, Record, Store, id_of, now, start_of, top


class Pruned(NamedTuple):
    records: int
    size: int


def prune(store: Store, before: int, cap: int | None = None, dry_run: bool = False) -> Pruned:
    """Remove the records that ended before a time, and then the oldest of those past the cap."""
    count = freed = total = 0
    for name in reversed(store.names()):
        if cap is None and start_of(name) >= before:
            continue
        record = store.open(name)
        if record is None:
            if not dry_run and start_of(name) < min(before, now() - DAY):
                store.remove(name)
            continue
        end = record.end()
        size = end.size if end else _size_on_disk(record)
        over = cap is not None and size > 0 and total > 0 and total + size > cap
        total += size
        if (over or (end.at if end else record.header.started) < before) and not record.is_live():
            count, freed = count + 1, freed + size
            if not dry_run:
                record.remove()
    return Pruned(count, freed)


def prune_with_journal(
    root: str, state_dir: str, before: int | None, through: int | None, dry_run: bool
) -> Pruned:
    """For `log prune`. With `through`, the last row that goes, the runs of later rows stay."""
    from ..journal.query import read_runs

    if os.environ.get(RUN_ID):
        return Pruned(0, 0)
    store, moments = Store.of(root), [now() if before is None else before]
    if through is not None:
        staying = {run.id for run in read_runs(state_dir, after=through)}
        moments += (start_of(name) for name in store.names() if id_of(name) in staying)
    return prune(store, min(moments), dry_run=dry_run)


def tidy(store: Store, limits: Limits, has_grown: bool) -> None:
    """At the end of each run and undo."""
    with suppress(OSError, Refusal):
        prune(store, now() - max(limits.age, 1000), limits.cap if has_grown else None)
        _sweep_daily()


def _sweep_daily() -> None:
    """A repository that was deleted has no more runs to prune its records."""
    stamp = f"{top()}/swept"
    with suppress(FileNotFoundError):
        if now() - os.stat(stamp).st_mtime * 1000 < DAY:
            return
    with open(stamp, "w"):
        pass
    for name in set(os.listdir(top())) - {"swept"}:
        store = Store(f"{top()}/{name}")
        for record in store.newest_first():
            end, header = record.end(), record.header
            lasted = end.at - header.started if end else 0
            if header.expires + lasted < now() and not record.is_live():
                record.remove()
        if now() - os.stat(store.folder).st_mtime * 1000 > DAY:
            with suppress(OSError):
                os.rmdir(store.folder)


def _size_on_disk(record: Record) -> int:
    size = 0
    for folder, _, names in os.walk(record.folder):
        for name in names:
            with suppress(OSError):
                size += os.lstat(f"{folder}/{name}").st_size
    return size

"""Reading the journal: events, runs, and events as they come. No journal reads as an empty one."""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from . import chain, folder
from .event import Event
from .reading import reading
from .runs import Run, select_runs
from .selection import EVERYTHING, PAGE, Filter, Selection
from .watcher import Changes

__all__ = ["Batch", "Filter", "Run", "batches", "follow", "last_seq", "read_events", "read_runs"]

_LOCK_RELEASE = 0.1  # seconds; the kernel reports a close just before it drops the file's locks


class Batch(NamedTuple):
    events: list[Event]
    seq: int  # every row up to this one has been looked at
    end: int  # the journal's last row when the batch was read
    started: tuple[str, ...] = ()  # when following: the runs that began since the last batch
    overtaken: bool = False  # a prune removed rows that this reader had yet to reach


def read_events(
    state_dir: str, filter: Filter = EVERYTHING, *, after: int = 0, last: int | None = None
) -> Iterator[Event]:
    """Events past row `after`, oldest first; with `last`, only so many from the end."""
    for batch in batches(state_dir, filter, after=after, last=last):
        yield from batch.events


def follow(
    state_dir: str, filter: Filter = EVERYTHING, *, after: int = 0, last: int | None = None
) -> Iterator[Event]:
    """As `read_events`, but then it sleeps until there are more, for ever."""
    for batch in batches(state_dir, filter, after=after, last=last, forever=True):
        yield from batch.events


def read_runs(state_dir: str, filter: Filter = EVERYTHING, *, after: int = 0) -> list[Run]:
    """Runs, oldest first. Of the filter, `role`, `run`, `since` and `until` apply."""
    with reading(state_dir) as db:
        return select_runs(db, state_dir, filter, after) if db else []


def last_seq(state_dir: str) -> int:
    with reading(state_dir) as db:
        return chain.head(db)[0] if db else 0


def batches(
    state_dir: str,
    filter: Filter = EVERYTHING,
    *,
    after: int = 0,
    last: int | None = None,
    forever: bool = False,
) -> Generator[Batch, None, None]:
    """Each time that it has caught up, it gives a batch with `seq == end`, even an empty one."""
    if not forever:
        with reading(state_dir) as db:
            if db:
                yield from _catch_up(Selection(db, filter), after, chain.head(db)[0], last)
            else:
                yield Batch([], 0, 0)
        return
    with closing(Changes(state_dir)) as changes:
        yield from _follow_one_file(state_dir, filter, changes, after, last, is_history=True)
        while True:
            yield from _follow_one_file(state_dir, filter, changes, 0, None, is_history=False)


def _follow_one_file(
    state_dir: str, filter: Filter, changes: Changes, after: int, last: int | None, is_history: bool
) -> Iterator[Batch]:
    """Ends when the journal is made, removed or replaced."""
    with reading(state_dir) as db:
        if not db:
            yield Batch([], 0, 0)
            changes.wait()
            return
        identity = folder.identity(state_dir)
        selection = Selection(db, filter)
        closed = False
        while True:
            end = chain.head(db)[0]
            for batch in _catch_up(selection, after, end, last):
                is_news = batch.seq == end and not is_history
                yield batch._replace(started=selection.runs_started(after, end) if is_news else ())
            if folder.identity(state_dir) != identity:
                return
            after, last, is_history = end, None, False
            closed = changes.wait(_LOCK_RELEASE if closed else None)


def _catch_up(selection: Selection, after: int, end: int, last: int | None) -> Iterator[Batch]:
    after = after or selection.last_pruned()
    if last is not None:
        after = selection.start_of_last(last, after, end)
    events = selection.events(after, end)
    while len(page := list(islice(events, PAGE))) == PAGE:
        yield Batch(page, page[-1].seq, end, overtaken=selection.last_pruned() > after)
        after = page[-1].seq
    yield Batch(page, end, end, overtaken=selection.last_pruned() > after)

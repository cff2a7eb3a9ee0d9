"""Reading the journal: events, runs, and events as they come. No journal reads as an empty one."""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from sqlite3 import Connection
from typing import NamedTuple

from ..base.errors import Refusal
from . import chain, folder
from .event import Event
from .faults.kinds import Unavailable
from .reading import reading
from .runs import Run, select_runs, with_spooled
from .selection import EVERYTHING, PAGE, Filter, Selection
from .watcher import Watcher

__all__ = ["Batch", "Filter", "Run", "batches", "follow", "last_seq", "read_events", "read_runs"]

_LOCK_RELEASE = 0.1  # seconds; the kernel reports a close just before it drops the file's locks
_RETRY = 0.5  # seconds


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
        runs = select_runs(db, state_dir, filter, after) if db else []
    return with_spooled(runs, state_dir, filter)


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
                yield Batch(events=[], seq=0, end=0)
        return
    with closing(Watcher(state_dir)) as watcher:
        yield from _Follower(state_dir, filter, after, last).batches(watcher)


class _Follower:
    """Connects anew each time that it wakes, so the files may be replaced while it sleeps."""

    def __init__(self, state_dir: str, filter: Filter, after: int, last: int | None):
        self._state_dir, self._filter = state_dir, filter
        self._after, self._last = after, last
        self._has_caught_up = False
        self._landmarks: list[tuple[int, str | None]] = []  # rows that were read, newest first

    def batches(self, watcher: Watcher) -> Iterator[Batch]:
        timeout = None
        while True:
            before = folder.file_states(self._state_dir).database
            try:
                yield from self._read()
            except Refusal as refusal:
                is_passing = isinstance(refusal, Unavailable) and self._has_caught_up
                if not is_passing and folder.file_states(self._state_dir).database == before:
                    raise
                timeout = _RETRY
            timeout = _LOCK_RELEASE if watcher.wait(timeout) else None

    def _read(self) -> Iterator[Batch]:
        with reading(self._state_dir) as db:
            if not db:
                self._after, self._last, self._has_caught_up = 0, None, True
                yield Batch(events=[], seq=0, end=0)
                return
            selection = Selection(db, self._filter)
            after = self._resume(db, selection) if self._landmarks else self._after
            end = chain.head(db)[0]
            for batch in _catch_up(selection, after, end, self._last):
                if batch.seq == end and self._has_caught_up:
                    batch = batch._replace(started=selection.runs_started(after, end))
                back = (batch.seq + 1 - (1 << step) for step in range(batch.seq.bit_length()))
                self._landmarks = [(seq, chain.hash_of(db, seq)) for seq in back]
                self._last = None
                if batch.seq != end:
                    yield batch
        # Not while connected: the caller may connect too, and SQLite would give it our side files
        # even if they have been removed since.
        self._has_caught_up = True
        yield batch

    def _resume(self, db: Connection, selection: Selection) -> int:
        """The newest landmark that is still in the journal. They lie 0, 1, 3, 7… rows back, so
        after the journal's end was cut off, a few rows may come twice, and none is skipped."""
        pruned = selection.last_pruned()
        for seq, digest in self._landmarks:
            if seq <= pruned or (digest and chain.hash_of(db, seq) == digest):
                return seq
        return 0


def _catch_up(selection: Selection, after: int, end: int, last: int | None) -> Iterator[Batch]:
    after = after or selection.last_pruned()
    if last is not None:
        after = selection.start_of_last(last, after, end)
    events = selection.events(after, end)
    while len(page := list(islice(events, PAGE))) == PAGE and page[-1].seq != end:
        yield Batch(page, seq=page[-1].seq, end=end, overtaken=selection.last_pruned() > after)
        after = page[-1].seq
    yield Batch(page, seq=end, end=end, overtaken=selection.last_pruned() > after)

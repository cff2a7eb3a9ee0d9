"""What `watch` shows, read again only where something has changed."""

import os
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from ..base.errors import Refusal
from ..changes.reports.overview import Overview
from ..journal import folder
from ..journal.event import Event
from ..journal.export.report import ReportedRun
from ..journal.query import Filter, Run, batches, last_seq, read_events, read_runs
from ..policy.parse.load import load_policy
from ..policy.rules.patterns import parse_pattern, split
from . import handoffs, store
from .demands import Demands
from .handoffs import Handoff
from .requests import Request, read_queue

ROWS = 300


class Board(NamedTuple):
    """Each list is in the order in which things happened."""

    events: tuple[Event, ...] = ()
    folded: int = 0  # harmless denials that the filter leaves out
    runs: tuple[Run, ...] = ()
    changes: dict[str, ReportedRun] = {}  # noqa: RUF012 (by run; never changed)
    requests: tuple[Request, ...] = ()  # pending
    handoffs: tuple[Handoff, ...] = ()  # open
    problem: str | None = None  # why this may be out of date


class Feed:
    def __init__(self, policy_path: str, state_dir: str):
        self.policy_path, self.state_dir = policy_path, state_dir
        self._board = Board()
        self._overview = Overview(os.path.realpath(os.path.dirname(policy_path)))
        self._journal: folder.Identity | None = None
        self._demands = Demands()
        self._events: deque[Event] = deque(maxlen=ROWS)
        self._seq = 0  # the last row folded into demands
        self._shown = 0  # the last row looked at for events
        self._folded = 0
        self._filter: Filter | None = None
        self._stamp: object = None

    def poll(self, filter: Filter) -> Board:
        """A broken policy or journal is reported on the board; what was shown stays."""
        try:
            self._read_journal(filter)
            self._read_teamwork(filter)
        except Refusal as refusal:
            return self._board._replace(problem=str(refusal))
        return self._board

    def _read_journal(self, filter: Filter) -> None:
        end, journal = last_seq(self.state_dir), folder.identity(self.state_dir)
        if journal != self._journal or end < self._seq:
            self._journal, self._demands, self._seq, self._filter = journal, Demands(), 0, None
        running = any(run.state == "running" for run in self._board.runs)  # a crash adds no row
        if end == self._seq == self._shown and filter == self._filter and not running:
            return
        if filter != self._filter:
            self._events.clear()
            self._filter, self._shown, self._folded = filter, 0, 0
        start = self._shown
        for batch in batches(self.state_dir, filter, after=self._shown, last=ROWS):
            self._events.extend(batch.events)
            self._shown = batch.seq
        if filter.harmless is False:
            folded = read_events(self.state_dir, filter._replace(harmless=True), after=start)
            self._folded += sum(event.count for event in folded if event.seq <= self._shown)
        for batch in batches(self.state_dir, after=self._seq):
            self._demands.add(batch.events)
            self._seq = batch.seq
        runs = tuple(read_runs(self.state_dir, filter))
        self._board = self._board._replace(
            events=tuple(self._events),
            folded=self._folded,
            runs=runs,
            changes=self._overview.of(runs[-ROWS:], filter.path),
        )

    def _read_teamwork(self, filter: Filter) -> None:
        files = (self.policy_path, os.path.join(self.state_dir, store.FILE))
        stamp = (self._journal, self._seq, filter, *map(_version, files))
        if stamp == self._stamp:
            return
        handed = handoffs.listing(self.state_dir, status="open")
        kept = (h for h in handed if _passes(filter, h.role, h.owners, h.target))
        self._board = self._board._replace(handoffs=tuple(kept))
        queue = read_queue(load_policy(self.policy_path), self.state_dir, self._demands)
        pending = (
            request
            for request in queue.requests
            if request.status == "pending"
            and _passes(filter, request.want.role, request.owners, request.want.target)
        )
        self._board, self._stamp = self._board._replace(requests=tuple(pending)), stamp


def _version(path: str) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns, found.st_size


def _passes(filter: Filter, role: str, owners: Iterable[str], target: str) -> bool:
    return (
        filter.role in (None, role)
        and filter.owner in (None, *owners)
        and (filter.path is None or parse_pattern(filter.path).covers(split(target)))
    )

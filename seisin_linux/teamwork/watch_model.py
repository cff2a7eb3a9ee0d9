"""What `watch` shows, read again only where something has changed."""

import os
import time
from collections.abc import Iterable
from operator import attrgetter
from sqlite3 import Connection
from typing import NamedTuple

from ..base.errors import Refusal
from ..changes.reports.overview import Overview
from ..journal.cache import Span
from ..journal.event import Event
from ..journal.export.report import ReportedRun
from ..journal.reading import reading
from ..journal.runs import Run, select_runs, with_spooled
from ..journal.selection import Filter, Selection
from ..policy.parse.load import load_policy
from ..policy.rules.patterns import parse_pattern, split
from . import handoffs, store
from .demands import running_demands
from .handoffs import Handoff
from .requests import QueueReader, Request

ROWS = 300
_REST = 200  # all requests are judged again after this many times what that last took


class Board(NamedTuple):
    """Each list is in the order in which things happened."""

    events: tuple[Event, ...] = ()
    folded: int = 0  # harmless denials that the filter leaves out
    runs: tuple[Run, ...] = ()
    changes: dict[str, ReportedRun] = {}  # noqa: RUF012 (by run; never changed)
    requests: tuple[Request, ...] | None = None  # pending; None until they are read
    handoffs: tuple[Handoff, ...] = ()  # open
    problem: str | None = None  # why this may be out of date


class Feed:
    def __init__(self, policy_path: str, state_dir: str):
        self.policy_path, self.state_dir = policy_path, state_dir
        self._board = Board()
        self._overview = Overview(os.path.realpath(os.path.dirname(policy_path)))
        self._filter: Filter | None = None
        self._span: Span | None = None  # the rows that the board's events and runs come from
        self._runs: dict[str, Run] = {}
        self._counted = 0  # the last row looked at for harmless denials
        self._demands = running_demands(state_dir)
        self._reader: QueueReader | None = None
        self._judged: tuple[Span | None, float] = (None, 0)  # its first rows, and when it expires
        self._versions: object = None
        self._stamp: object = None

    def poll(self, filter: Filter, *, in_full: bool = True) -> Board:
        """A broken policy or journal is reported on the board; what was shown stays.

        Unless `in_full`, it leaves out what may need the whole journal."""
        try:
            with reading(self.state_dir) as db:
                self._read_journal(db, filter)
                if db and in_full and filter.harmless is False:
                    self._count_harmless(db, filter)
            if in_full:
                self._read_teamwork(filter)
        except Refusal as refusal:
            return self._board._replace(problem=str(refusal))
        return self._board

    def _read_journal(self, db: Connection | None, filter: Filter) -> None:
        board, known, now = self._board, self._span, Span.of(db) if db else None
        running = any(run.state == "running" for run in board.runs)  # a crash adds no row
        if now == known and filter == self._filter and not running:
            return
        if not (db and now and known and filter == self._filter and known.leads_to(now, db)):
            board, known = board._replace(events=(), folded=0), None
        events, runs = board.events, {}
        if db and now:
            selection = Selection(db, filter)
            after = selection.start_of_last(ROWS, known.end if known else now.pruned, now.end)
            events = (*events, *selection.events(after, now.end))[-ROWS:]
            runs = self._read_runs(
                db, filter, known and selection.runs_with_rows(known.end, now.end)
            )
        listed = tuple(with_spooled(list(runs.values()), self.state_dir, filter))
        changes = self._overview.of(listed[-ROWS:], filter.path)
        self._board = board._replace(events=events, runs=listed, changes=changes)
        self._filter, self._span, self._runs = filter, now, runs
        self._counted = self._counted if known else 0

    def _read_runs(self, db: Connection, filter: Filter, active: set[str] | None) -> dict[str, Run]:
        """Only a run that lives, or is among those with new rows, can have changed."""
        if active is None:
            return {run.id: run for run in select_runs(db, self.state_dir, filter)}
        runs = dict(self._runs)
        for id in active | {run.id for run in runs.values() if run.state == "running"}:
            runs.pop(id, None)
            if filter.run in (None, id):
                runs |= {r.id: r for r in select_runs(db, self.state_dir, filter._replace(run=id))}
        return {run.id: run for run in sorted(runs.values(), key=attrgetter("first_seq"))}

    def _count_harmless(self, db: Connection, filter: Filter) -> None:
        end = self._span.end if self._span else 0
        more = Selection(db, filter._replace(harmless=True)).total(self._counted, end)
        self._board, self._counted = self._board._replace(folded=self._board.folded + more), end

    def _read_teamwork(self, filter: Filter) -> None:
        """A new denial is judged at once. The older ones depend on the disk too, and are judged
        again after it, as often as that is cheap."""
        versions = _version(self.policy_path), _version(os.path.join(self.state_dir, store.FILE))
        span, expires = self._judged
        is_stale = versions != self._versions or (span != self._span and time.monotonic() > expires)
        if not is_stale and (self._span, filter) == self._stamp:
            return
        handed = handoffs.listing(self.state_dir, status="open")
        kept = (h for h in handed if _passes(filter, h.role, h.owners, h.target))
        self._board = self._board._replace(handoffs=tuple(kept))
        demands, start = self._demands.total(), time.thread_time()
        if is_stale or not self._reader:
            self._reader = QueueReader(load_policy(self.policy_path), self.state_dir)
        pending = [r for r in self._reader.read(demands).requests if r.status == "pending"]
        if is_stale:
            rest = _REST * (time.thread_time() - start)
            self._judged, self._versions = (self._span, time.monotonic() + rest), versions
        if filter.role or filter.owner or filter.path:
            pending = [r for r in pending if _passes(filter, r.want.role, r.owners, r.want.target)]
        self._board = self._board._replace(requests=tuple(pending))
        self._stamp = self._span, filter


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

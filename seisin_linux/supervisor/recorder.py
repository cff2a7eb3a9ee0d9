"""Gathers a run's denials from the tracer and the broker, and journals them before showing them."""

import os
import select
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from operator import attrgetter

from ..base.text import printable
from ..journal.event import LOST, Event
from ..journal.schema import BEHIND, RUN
from ..journal.writer import Writer, now
from ..sandbox.broker.gate import Report
from ..trace.tracer import Tracer, TracerGone
from .attribution import Attribution
from .output.terminal import Terminal

MAX_QUEUED = 200_000  # of the broker's reports; more are counted as lost
RECENT = 10_000  # events that the control socket can still be asked for
_BATCH = 4_000
_PAUSE = 0.005  # after a batch, so that a storm is written in few transactions
_PAUSE_IN_A_STORM = 0.04  # of the broker's reports, as each transaction takes turns from the broker
_STORM = 20  # denials in a batch
_RETRY_MS = 1000
_IDLE_MS = 250  # without events, after which the writer disconnects from the journal

_what_happened = attrgetter(*(name for name in Event._fields if name not in ("at", "count", "seq")))


class Recorder:
    def __init__(
        self,
        template: Event,
        attribution: Attribution,
        writer: Writer,
        terminal: Terminal,
        tracer: Tracer | None,
        mask: Callable[[str], str] | None = None,
    ):
        self.denied = self.observed = self.harmless = self.lost = 0
        self.blind = False  # the tracer stopped in mid-run
        self._gap = template._replace(kind=LOST, verdict=None)
        self._attribution = attribution
        self._writer = writer
        self._terminal = terminal
        self._tracer = tracer
        self._mask = mask
        self._reports: deque[Report] = deque()
        self._overflow = self._overflow_told = 0
        self._recent: deque[Event] = deque(maxlen=RECENT)
        self._total = 0
        self._waiting = 0  # as the journal last heard
        self._fault: str | None = None
        self._lock = threading.RLock()
        self._wake = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._finished = False
        self._seen_twice: deque[tuple[int, str]] | None = None
        if tracer and not tracer.exact:
            self._seen_twice, attribution.answered = deque(), {}
        self._tell_fault()

    def report(self, report: Report) -> None:
        """Called by the broker, before it answers. It must not wait for the journal."""
        fails = report.code and not report.observed
        if self._seen_twice is not None and report.kind == "file" and fails:
            self._seen_twice.append((report.tid, report.syscall))
        if len(self._reports) >= MAX_QUEUED:
            self._overflow += 1
            return
        self._reports.append(report)
        if len(self._reports) == 1:
            os.eventfd_write(self._wake, 1)

    def pump(self) -> None:
        """A thread's whole life. It sleeps until there is something to record."""
        poll = select.poll()
        poll.register(self._wake, select.POLLIN)
        traced = self._tracer.fileno() if self._tracer else None
        if traced is not None:
            poll.register(traced, select.POLLIN)
        while not self._finished:
            idle = _IDLE_MS if self._writer.is_connected else None
            ready = dict(poll.poll(0 if self._has_more() else _RETRY_MS if self._fault else idle))
            if self._wake in ready:
                os.eventfd_read(self._wake)
            with self._lock:
                size = 0 if self._finished else self._round()
                if not (ready or size or self._finished):
                    self._writer.rest()
            if self.blind and traced is not None:
                poll.unregister(traced)
                traced = None
            if _STORM <= size < _BATCH // 2 and not self._tracer:
                time.sleep(_PAUSE_IN_A_STORM)
            else:
                time.sleep(_PAUSE if size < _BATCH // 8 else 0)

    def _has_more(self) -> bool:
        return bool(self._reports or (self._tracer and self._tracer.is_behind and not self.blind))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold none of the journal's locks meanwhile, so that this process can safely stop."""
        with self._lock:
            self._writer.rest()
            yield

    def settle(self, rounds: int = 64) -> None:
        """Record all that has been denied so far. Under a storm, it gives up after `rounds`."""
        with self._lock:
            while rounds and not self._finished and self._round():
                rounds -= 1
            if self._has_more():
                os.eventfd_write(self._wake, 1)

    def _round(self) -> int:
        """Record one batch, and return its size."""
        events, traced = self._from_tracer()
        reports = [self._reports.popleft() for _ in range(min(_BATCH, len(self._reports)))]
        events += self._attribution.of_reports(reports)
        if missed := self._overflow - self._overflow_told:
            self._overflow_told += missed
            events.append(
                self._gap._replace(at=now(), source="broker", reason="queue", count=missed)
            )
        if traced and reports:
            events.sort(key=lambda event: event.at)
        self.record(_folded(events), self._arrears())
        return traced + len(reports)

    def _arrears(self) -> list[Event]:
        """A row for the number of records that a kill would now lose, if that has changed."""
        before = self._waiting
        self._waiting = self._tracer.waiting if self._tracer and not self.blind else 0
        if self._waiting == before:
            return []
        detail = f'{{"waiting":{self._waiting}}}'
        return [self._gap._replace(at=now(), kind=RUN, target=BEHIND, other=detail, count=0)]

    def _from_tracer(self) -> tuple[list[Event], int]:
        if not self._tracer or self.blind:
            return [], 0
        try:
            denials = self._tracer.drain()
            lost = self._tracer.lost()
        except TracerGone:
            self.blind = True
            gap = self._gap._replace(at=now(), source="kernel", reason="unwatched", count=0)
            return [gap], 0
        answered = self._attribution.answered
        while self._seen_twice and answered is not None:
            key = self._seen_twice.popleft()
            answered[key] = answered.get(key, 0) + 1
        events = self._attribution.of_denials(denials)
        if lost:
            events.append(self._gap._replace(at=now(), source="kernel", reason="ring", count=lost))
        return events, len(denials)

    def record(self, events: Sequence[Event], notes: Sequence[Event] = ()) -> None:
        if self._mask:
            events = [_masked(event, self._mask) for event in events]
        with self._lock:
            if self._finished:
                return
            if self._attribution.expected or self._attribution.habits:
                events = [self._attribution.excused(event) for event in events]
            journalled = self._append([*events, *notes])
            for event in events:
                if event.kind == LOST:
                    self.lost += event.count
                elif event.verdict == "observed":
                    self.observed += event.count
                else:
                    self.denied += event.count
                    self.harmless += event.count if event.reason == "harmless" else 0
            self._recent += events
            self._total += len(events)
            self._terminal.show(events, journalled)

    def note(self, rows: Sequence[Event]) -> None:
        """Journal rows about the run that are no events."""
        with self._lock:
            if not self._finished:
                self._append([_masked(row, self._mask) for row in rows] if self._mask else rows)

    def _append(self, rows: Sequence[Event]) -> bool:
        was_connected = self._writer.is_connected
        journalled = self._writer.append(rows)
        if self._writer.is_connected and not was_connected:
            os.eventfd_write(self._wake, 1)  # so that `pump` starts to count the idle time
        self._tell_fault()
        return journalled

    def end_start(self) -> None:
        with self._lock:
            self.settle()
            self._attribution.expected.clear()

    def _tell_fault(self) -> None:
        fault, before = self._writer.fault, self._fault
        self._fault = fault
        if fault and fault != before:
            self._terminal.say(f"{fault}; the sandbox holds, and denials wait their turn")
            os.eventfd_write(self._wake, 1)
        elif before and not fault:
            self._terminal.say("the journal can be written again")

    def since(self, cursor: int) -> tuple[list[Event], int]:
        with self._lock:
            skipped = max(0, len(self._recent) - (self._total - cursor))
            return list(islice(self._recent, skipped, None)), self._total

    def finish(self, status: int) -> None:
        """No process is left to be denied anything, so this drains to the end."""
        with self._lock:
            self.settle(rounds=-1)
            self._finished = True
            if unwritten := self._writer.finish(status):
                self._terminal.say(f"{unwritten:,} denials are missing from the journal")
            if self._writer.was_cut:
                self._terminal.say("the journal was removed or cut short during the run")
            if self._writer.spooled:
                where = printable(self._writer.spooled)
                self._terminal.say(f"the rest of this run waits in {where} for a later run to add")
            elif not self._writer.has_ended:
                self._terminal.say(f"the end of the run was not recorded: {self._writer.fault}")


def _masked(event: Event, mask: Callable[[str], str]) -> Event:
    """An agent can put a key in any name that it chooses."""
    target, other, comm = (text and mask(text) for text in (event.target, event.other, event.comm))
    return event._replace(target=target, other=other, comm=comm)


def _folded(events: list[Event]) -> list[Event]:
    """Identical denials become one record, at the time of the first."""
    if len({event.target for event in events}) == len(events):
        return events
    first: dict[tuple[object, ...], Event] = {}
    for event in events:
        key = _what_happened(event)
        earlier = first.get(key)
        first[key] = earlier._replace(count=earlier.count + event.count) if earlier else event
    return list(first.values())

"""Events and runs as lines for a terminal, and the reading loop behind `tail`."""

import json
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import TextIO

from ..base.text import printable
from .coverage import OVERTAKEN, LiveCoverage, cut_end, summary
from .escape import escape
from .event import LOST, Event
from .query import Filter, Run, batches, read_events, read_runs
from .render import EVENT_VERSION, as_json, describe, plural, timestamp
from .times import local_time

_DIM, _BOLD, _RED, _YELLOW, _PLAIN = "\x1b[2m", "\x1b[1m", "\x1b[1;31m", "\x1b[33m", "\x1b[0m"


def json_line(event: Event) -> str:
    return json.dumps(as_json(event))


def plain_line(event: Event) -> str:
    return "  ".join(_parts(event))


def coloured_line(event: Event) -> str:
    tone = _RED if event.kind == LOST else _YELLOW if event.verdict == "observed" else ""
    styled = zip((_DIM, _BOLD, tone, _DIM), _parts(event), strict=True)
    return "  ".join(f"{style}{part}{_PLAIN}" for style, part in styled)


def _parts(event: Event) -> tuple[str, str, str, str]:
    process = event.pid and f"{event.comm or 'pid'} {event.pid}"
    other = f"with {event.other}" if event.other and event.kind != "network" else None
    details = (event.syscall, other, process, event.source, f"run {event.run}")
    aside = printable(", ".join(detail for detail in details if detail))
    return local_time(event.at), printable(event.role), describe(event), f"({aside})"


def tail(
    state_dir: str,
    filter: Filter,
    *,
    last: int | None,
    forever: bool,
    line: Callable[[Event], str],
    out: TextIO,
    say: Callable[[str], None],
    fold: bool = False,
) -> None:
    """With `fold`, harmless denials are only counted, and `last` is a number of the others."""
    listed = filter._replace(harmless=False) if fold else filter
    start, recent = (_start_of_last(state_dir, listed, last), None) if fold and last else (0, last)
    first: Event | None = None
    shown = folded = 0
    is_empty = True
    live: LiveCoverage | None = None
    for batch in batches(state_dir, filter, after=start, last=recent, forever=forever):
        events = [e for e in batch.events if not (fold and e.reason == "harmless")]
        folded += sum(e.count for e in batch.events) - sum(e.count for e in events)
        out.write("".join([line(event) + "\n" for event in events]))
        out.flush()
        if batch.overtaken:
            say(OVERTAKEN)
        first = first or next(iter(events), None)
        shown += len(events)
        # While following, the count waits for the next row, so that it alerts nobody by itself.
        if folded and (events if live else batch.seq == batch.end):
            say(f"not shown: {plural(folded, 'harmless denial')}; --harmless lists them")
            folded, is_empty = 0, False
        if not live and batch.seq == batch.end:
            is_cut = last is not None and shown >= last and _has_earlier(state_dir, listed, first)
            after = (first.seq if first else batch.end) if is_cut else 0
            runs = read_runs(state_dir, filter, after=after)
            if is_cut and shown:
                say(f"these are the last {shown:,}; -n shows more, and `export` all")
            missing = cut_end(state_dir)
            is_quiet = is_empty and not (shown or is_cut or missing)
            for sentence in summary(runs, filter, is_empty=is_quiet) + missing:
                say(sentence)
            live = LiveCoverage(state_dir, filter, runs)
            if forever:
                say("following the journal; Ctrl-C stops")
        if live and forever:
            for sentence in live.news(batch):
                say(sentence)


def _start_of_last(state_dir: str, filter: Filter, count: int) -> int:
    """The row after which only `count` events match."""
    first = next(read_events(state_dir, filter, last=count), None)
    return first.seq - 1 if first and _has_earlier(state_dir, filter, first) else 0


def _has_earlier(state_dir: str, filter: Filter, first: Event | None) -> bool:
    oldest = next(read_events(state_dir, filter), None)
    return oldest is not None and (first is None or oldest.seq < first.seq)


def run_as_json(run: Run) -> dict[str, object]:
    record = {"v": EVENT_VERSION} | run._asdict()
    del record["first_seq"]
    if run.waiting is None:
        del record["waiting"]
    return record | {
        "id": escape(run.id),
        "started": run.started and timestamp(run.started),
        "ended": run.ended and timestamp(run.ended),
        "command": [escape(word) for word in run.command],
        "note": escape(run.note),
    }


def outcome(run: Run) -> str:
    return f"exit {run.status}" if run.state == "ended" else run.state


def watching(run: Run) -> str:
    if run.tracer == "off":
        return "not watching"
    notes = (
        "" if run.watched else "stopped",
        "no broker" if run.broker is False else "",
        "observing" if run.observe else "",
    )
    return ", ".join(word for word in (run.tracer or "start pruned", *notes) if word)


def command_line(run: Run, width: int) -> str:
    text = printable(shlex.join(run.command)[: width + 1])
    return text if len(text) <= width else text[: width - 1] + "…"


def run_table(runs: Sequence[Run]) -> Iterator[str]:
    rows = [("STARTED", "RUN", "ROLE", "OUTCOME", "TRACER", "DENIALS", "LOST", "COMMAND")]
    rows += [
        (
            local_time(run.started) if run.started else "",
            printable(run.id),
            printable(run.role),
            outcome(run),
            printable(watching(run)),
            "?" if run.tracer == "off" and not run.denials else f"{run.denials:,}",
            f"{run.lost:,}",
            command_line(run, 60),
        )
        for run in runs
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()

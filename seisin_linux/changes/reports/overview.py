"""What runs changed, in brief, for `watch` and the HTML report."""

import time
from collections.abc import Sequence
from contextlib import suppress

from ...base.errors import Refusal
from ...journal.export.report import ReportedChange, ReportedRun
from ...journal.query import Run
from ..history import open_store, report
from ..store import Record
from ..wording import counted, remark_on

SHOWN = 300  # files of one run
_REST = 50  # a live run is read again after this many times what the last reading took


class Overview:
    """It reads a closed record once."""

    def __init__(self, root: str):
        self._root = root
        self._known: dict[tuple[str, str, str | None], tuple[float, ReportedRun]] = {}

    def of(self, runs: Sequence[Run], pattern: str | None = None) -> dict[str, ReportedRun]:
        """By run. One with no record is left out, as all are inside a run."""
        found, known = {}, {}
        with suppress(Refusal, OSError):
            store = open_store(self._root)
            names = store.names_by_id()
            for run in (run for run in runs if run.id in names):
                key = names[run.id], run.state, pattern
                entry = self._known.get(key)
                if entry is None or entry[0] < time.monotonic():
                    with suppress(Refusal):
                        record = store.open(key[0])
                        entry = _read(record, pattern) if record else None
                if entry:
                    known[key], found[run.id] = entry, entry[1]
        self._known = known
        return found


def _read(record: Record, pattern: str | None) -> tuple[float, ReportedRun]:
    """With the time until which it holds."""
    start = time.monotonic()
    _, outcome, changes = report(record, pattern)
    latest = sorted(changes, key=lambda change: -change.at)[:SHOWN]
    files = (
        ReportedChange(
            at=change.at,
            change=change.kind,
            path=change.path,
            source=change.source.path if change.source else None,
            remark=remark_on(change),
        )
        for change in latest
    )
    told = ReportedRun(
        files=None if record.header.blind else outcome.end.files,
        summary=counted(record.header, outcome.end),
        listed=len(changes),
        latest=tuple(files),
    )
    rest = _REST * (time.monotonic() - start) if outcome.is_open else float("inf")
    return start + rest, told

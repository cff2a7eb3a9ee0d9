"""What a list of events cannot show: runs that nobody watched, that crashed, or that lost some."""

from collections.abc import Iterator, Sequence

from ..base.text import printable
from . import folder
from .query import Batch, Filter, Run, last_seq, read_runs
from .render import plural, were_lost

_NAMED = 5  # runs named for each kind of caveat
OVERTAKEN = "`log prune` removed rows before they were read here: events may be missing"


def caveats_about(run: Run) -> Iterator[tuple[str, str]]:
    """Each reason why the run's events may not be all, as a kind and a sentence."""
    name = printable(f"run {run.id} ({run.role})")
    if run.tracer == "off":
        yield "unwatched", f"was not watching {name}: {printable(run.note or 'the tracer was off')}"
    elif not run.watched:
        yield "unwatched", f"was not watching part of {name}: the tracer stopped"
    if run.state == "crashed":
        yield "crashed", f"{name} crashed: it recorded no end, so its last denials may be missing"
    if run.started is None:
        yield "pruned", f"the start of {name} was pruned, and any denials from then"
    if run.waiting:
        where = "in a spool file, as the journal could not be written; a later run adds them"
        yield "waiting", f"{name} has {plural(run.waiting, 'event')} waiting {where}"
    if run.lost:
        yield "lost", f"{were_lost(run.lost)} in {name}"


def caveats(runs: Sequence[Run]) -> list[str]:
    by_kind: dict[str, list[str]] = {}
    for run in runs:
        for kind, sentence in caveats_about(run):
            by_kind.setdefault(kind, []).append(sentence)
    lines = []
    for sentences in by_kind.values():
        lines += sentences[-_NAMED:]
        if earlier := sentences[:-_NAMED]:
            lines.append(f"and so for {plural(len(earlier), 'earlier run')}: see `log runs`")
    return lines


def cut_end(state_dir: str) -> list[str]:
    """A sentence if the journal's newest rows are gone. The next run records that as a gap."""
    known = folder.known_end(state_dir)
    if not folder.identity(state_dir) or (end := last_seq(state_dir)) >= known:
        return []
    return [
        f"the journal ends at row {end:,}, but once reached row {known:,}: one of its files was"
        " removed, cut or replaced, and events may be missing"
    ]


def summary(runs: Sequence[Run], filter: Filter, *, is_empty: bool) -> list[str]:
    """What to say after the events. "Nothing was denied" needs runs that were fully watched."""
    lines = caveats(runs)
    if not is_empty:
        return lines
    if not runs:
        return ["no run is recorded" + ("" if filter == Filter() else " that matches")]
    if lines:
        return [f"no denial is recorded for {plural(len(runs), 'run')}, but:", *lines]
    if any(run.denials for run in runs):
        return [f"no denial matches, in {plural(len(runs), 'run')}"]
    return [f"nothing was denied in {plural(len(runs), 'run')}"]


class LiveCoverage:
    """Gives each caveat once, as it arises, to a reader that follows the journal."""

    def __init__(self, state_dir: str, filter: Filter, runs: Sequence[Run]):
        self._state_dir = state_dir
        self._filter = filter
        self._known = {run.id for run in runs}
        self._running = {run.id: run.first_seq for run in runs if run.state == "running"}

    def news(self, batch: Batch) -> Iterator[str]:
        for name in batch.started:
            if name not in self._known and self._filter.run in (None, name):
                yield from self._look_at(name, ("unwatched", "crashed"))
        for name, seq in list(self._running.items()):
            if not folder.is_held(self._state_dir, seq):
                del self._running[name]
                yield from self._look_at(name, ("crashed",))

    def _look_at(self, name: str, kinds: tuple[str, ...]) -> Iterator[str]:
        for run in read_runs(self._state_dir, self._filter._replace(run=name)):
            if run.state == "running":
                self._running[name] = run.first_seq
            yield from (sentence for kind, sentence in caveats_about(run) if kind in kinds)

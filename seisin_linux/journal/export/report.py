"""The report: one page that needs no network, and no script but for its search box."""

import html
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import NamedTuple

from ... import __version__
from ...base.text import printable
from ..coverage import caveats, summary
from ..event import LOST, Event
from ..listing import command_line, outcome, watching
from ..query import Filter, Run
from ..render import describe, explain, plural, timestamp
from ..writer import now
from .tally import Tally

_COLOURS = 6  # roles with a colour of their own; the rest share one
_MATRIX, _TOP, _RUNS, _FEWEST_BARS = 12, 10, 200, 30
_CHANGES = 1000
_UNITS = (("day", 86_400_000), ("hour", 3_600_000), ("minute", 60_000), ("second", 1000))


class ReportedChange(NamedTuple):
    at: int
    change: str
    path: str
    source: str | None  # of a rename
    remark: str


class ReportedRun(NamedTuple):
    """What a run changed. The journal does not hold this: whoever asks for the page brings it."""

    files: int | None  # None: it was not recorded
    summary: str
    listed: int  # of which `latest` are the newest
    latest: tuple[ReportedChange, ...]


def page(
    tally: Tally,
    runs: Sequence[Run],
    filter: Filter,
    filter_words: str,
    changes_of: Callable[[Sequence[Run]], Mapping[str, ReportedRun]],
) -> str:
    changes = changes_of(runs[-_RUNS:])
    folder = files(__package__)
    script = folder.joinpath("report.js").read_text("utf-8")
    colours = {role: min(at, _COLOURS) for at, (role, _) in enumerate(tally.roles.most_common())}
    notices = summary(runs, filter, is_empty=not (tally.records or tally.folded))
    if tally.folded:
        notices.append(
            f"not shown: {plural(tally.folded, 'harmless denial')}; --harmless lists them"
        )
    tone = "warning" if caveats(runs) else "calm"
    span = f"{_time(tally.first)} to {_time(tally.last)} UTC" if tally.records else "No events"
    cut = f"The latest {len(tally.latest):,} of {tally.records:,}; the charts count them all."
    return Template(folder.joinpath("report.html").read_text("utf-8")).substitute(
        style=folder.joinpath("report.css").read_text("utf-8"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        scope=_text(" · ".join(part for part in (span, filter_words) if part)),
        figures=_figures(tally, runs),
        notices="".join(f'<p class="{tone}">{html.escape(line)}</p>' for line in notices),
        step=next(plural(tally.step // size, unit) for unit, size in _UNITS if tally.step >= size),
        timeline=_timeline(tally, colours) if tally.records else "",
        matrix=_matrix(tally),
        top_note="" if tally.targets_are_exact else "Too many to count exactly: at least these.",
        top=_top(tally),
        table_note=cut if len(tally.latest) < tally.records else "Newest first.",
        events="\n".join(_event_row(event, colours) for event in reversed(tally.latest)),
        runs_note=f"The latest {_RUNS} of {len(runs):,}." if len(runs) > _RUNS else "Newest first.",
        runs="\n".join(_run_row(run, changes.get(run.id)) for run in reversed(runs[-_RUNS:])),
        **_changed_files(runs, changes),
        made=f"seisin-linux {__version__}, {_time(now())} UTC",
    )


def _text(text: str | None) -> str:
    return html.escape(printable(text or ""))


def _time(at: int) -> str:
    return timestamp(at)[:19].replace("T", " ")


def _row(cells: Iterable[str], style: str = "") -> str:
    return f'<tr class="{style}">' + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def _role(name: str, colour: int | str) -> str:
    return f'<span class="key"><i class="c{colour}"></i>{_text(name)}</span>'


def _figures(tally: Tally, runs: Sequence[Run]) -> str:
    observed = [("observed", tally.verdicts["observed"], False)] * ("observed" in tally.verdicts)
    figures = [
        ("denials", tally.verdicts["denied"], False),
        *observed,
        ("runs", len(runs), False),
        ("events lost", tally.lost, True),
        ("runs not watched", sum(not run.watched for run in runs), True),
        ("runs crashed", sum(run.state == "crashed" for run in runs), True),
    ]
    return "".join(
        f'<div class="{"bad" if count and is_doubt else ""}"><b>{count:,}</b>{name}</div>'
        for name, count, is_doubt in figures
    )


def _timeline(tally: Tally, colours: dict[str, int]) -> str:
    first = tally.first - tally.first % tally.step
    starts = range(first, max(tally.last + 1, first + _FEWEST_BARS * tally.step), tally.step)
    bars: dict[int, Counter[str]] = {start: Counter() for start in starts}
    for (start, role), count in tally.bars.items():
        bars[start]["lost" if role is None else str(colours[role])] += count
    peak = max(bar.total() for bar in bars.values()) or 1
    columns = "".join(
        f'<div title="{_time(start)}: {bar.total():,}">'
        + "".join(
            f'<i class="c{colour}" style="height:{count / peak:.2%}"></i>'
            for colour, count in sorted(bar.items())
        )
        + "</div>"
        for start, bar in bars.items()
    )
    keys = [_role(role, colour) for role, colour in colours.items() if colour < _COLOURS]
    keys += [_role("other roles", _COLOURS)] * (len(colours) > _COLOURS)
    keys += [_role("lost", "lost")] * any(role is None for _, role in tally.bars)
    ticks = (starts[0], starts[len(starts) // 2], starts[-1] + tally.step)
    return (
        f'<div class="peak">{peak:,}</div><div class="bars">{columns}</div>'
        f'<div class="axis">{"".join(f"<span>{_time(tick)}</span>" for tick in ticks)}</div>'
        f'<div class="legend">{"".join(keys)}</div>'
    )


def _matrix(tally: Tally) -> str:
    if not tally.hits:
        return ""
    totals: Counter[str | None] = Counter()
    for (_, owner), count in tally.hits.items():
        totals[owner] += count
    owners = sorted((owner for owner, _ in totals.most_common(_MATRIX)), key=lambda o: o is None)
    peak = max(tally.hits.values())
    names = "".join(f"<th>{_text(o) if o else '<em>no owner</em>'}</th>" for o in owners)
    rows = [f"<tr><th></th>{names}</tr>"]
    for role, _ in tally.roles.most_common(_MATRIX):
        counts = (tally.hits[role, owner] for owner in owners)
        cells = "".join(
            f'<td style="--heat:{(count / peak) ** 0.5:.2f}">{f"{count:,}" if count else "·"}</td>'
            for count in counts
        )
        rows.append(f"<tr><th>{_text(role)}</th>{cells}</tr>")
    if max(len(totals), len(tally.roles)) > _MATRIX:
        rows.insert(0, f"<caption>The {_MATRIX} busiest of each.</caption>")
    return "\n".join(rows)


def _top(tally: Tally) -> str:
    top = tally.targets.most_common(_TOP)
    return "\n".join(
        f'<li style="--share:{count / (top[0][1] or 1):.1%}"><code>{_text(target)}</code>'
        f"<span>{_text(', '.join(owners))}</span><b>{count:,}</b></li>"
        for (target, owners), count in top
    )


def _event_row(event: Event, colours: dict[str, int]) -> str:
    role = _role(event.role, colours.get(event.role, _COLOURS))
    if event.kind == LOST:
        what = ["lost", html.escape(describe(event)), "", ""]
    else:
        other = f"<small>with {_text(event.other)}</small>" if event.other else ""
        how = " · ".join(part for part in (event.syscall, event.source) if part)
        what = [
            _text(f"{event.verdict} {event.action}"),
            f"<code>{_text(event.target)}</code>{other}",
            _text(explain(event)),
            f"{_text(event.comm)} <small>{_text(how)}</small>",
        ]
    cells = (_time(event.at), role, *what, _text(event.run), f"{event.count:,}")
    return _row(cells, "gap" if event.kind == LOST else "")


def _changed_files(runs: Sequence[Run], changes: Mapping[str, ReportedRun]) -> dict[str, str]:
    files = [(each, run) for run in runs if run.id in changes for each in changes[run.id].latest]
    files = sorted(files, key=lambda pair: -pair[0].at)[:_CHANGES]
    total = sum(each.listed for each in changes.values())
    cut = f"The latest {len(files):,} of {total:,}; `changes` lists them all."
    rows = "\n".join(_change_row(each, run) for each, run in files)
    return {"changes": rows, "changes_note": cut if len(files) < total else "Newest first."}


def _change_row(change: ReportedChange, run: Run) -> str:
    source = f"<small>from {_text(change.source)}</small>" if change.source else ""
    path = f"<code>{_text(change.path)}</code>{source}"
    what = (change.change, path, _text(change.remark))
    return _row((_time(change.at), _text(run.role), *what, _text(run.id)))


def _run_row(run: Run, changes: ReportedRun | None) -> str:
    cells = (
        _time(run.started) if run.started else "",
        *map(_text, (run.role, run.id, outcome(run), watching(run))),
        f"<code>{html.escape(command_line(run, 160))}</code>",
        _text(changes.summary) if changes else "no record",
        f"{run.lost:,}",
        "?" if run.tracer == "off" and not run.denials else f"{run.denials:,}",
    )
    return _row(cells, "gap" if caveats([run]) else "")

"""Records as table rows. Every cell is a `Text`, so nothing in it is ever read as markup."""

import shlex
import time
import zlib
from collections.abc import Callable, Iterable
from typing import Generic, TypeVarTuple

from rich.text import Text

from ...base.text import printable
from ...journal.event import LOST, Event
from ...journal.export.report import ReportedChange
from ...journal.query import Run
from ...journal.render import describe, plural
from ...teamwork.handoffs import Handoff, quoted
from ...teamwork.requests import Request
from ...teamwork.watch_model import Board

_ROLE_COLOURS = ("#7dcfff", "#9ece6a", "#bb9af7", "#e0af68", "#73daca", "#ff9e64", "#7aa2f7")
_ALARM = "bold #f7768e"
_WIDEST = 44

Fields = TypeVarTuple("Fields")


class Row:
    def __init__(self, key: str, cells: tuple[Text, ...], detail: str):
        """`detail` is the record in full, and already printable."""
        self.key, self.cells, self.detail = key, cells, detail
        self.widths = [cell.cell_len for cell in cells]


class Rows(Generic[*Fields]):
    """Makes a record's row once, for as long as it is shown and the day lasts."""

    def __init__(self, make: Callable[[*Fields], Row]):
        self._make = make
        self._known: dict[tuple[*Fields], Row] = {}
        self._day = time.localtime()[:3]

    @property
    def is_old(self) -> bool:
        """Yesterday's times are shown with their date."""
        return self._day != time.localtime()[:3]

    def of(self, records: Iterable[tuple[*Fields]]) -> list[Row]:
        known, self._day = {} if self.is_old else self._known, time.localtime()[:3]
        self._known = {each: known.get(each) or self._make(*each) for each in records}
        return list(self._known.values())


def event_row(event: Event) -> Row:
    if event.kind == LOST:
        what = [cell("lost", _ALARM), cell(describe(event), _ALARM, 80), Text(), Text()]
    else:
        action = f"{event.action} (observed)" if event.verdict == "observed" else event.action
        whose = _roles(event.owners) if event.reason == "owned" else cell(event.reason, "italic")
        what = [cell(action), _path(event.target), whose, _count(event.count)]
    cells = (_time(event.at), _roles([event.role]), *what, cell(event.comm, "dim"))
    how = " ".join(str(part) for part in (event.source, event.syscall, event.errno) if part)
    return Row(str(event.seq), cells, describe(event) + printable(f" · {how} · run {event.run}"))


def request_row(request: Request) -> Row:
    want = request.want
    whom = _roles([want.role]), _path(want.target), _count(request.denials)
    return Row(request.id, (cell(request.id, "dim"), *whom), describe_request(request))


def describe_request(request: Request) -> str:
    want = request.want
    owners = f", which belongs to {', '.join(request.owners)}" if request.owners else ""
    text = f"{want.role} wants to {want.action} {want.target}{owners}."
    if request.entry is None:
        return printable(f"{text} No pattern names only this path; see `grant --help`.")
    return printable(f"{text} A grant adds to `{request.key}`: {request.entry}")


def handoff_row(handoff: Handoff) -> Row:
    route = Text(" → ").join([_roles([handoff.role]), _roles(handoff.owners)])
    cells = (cell(handoff.id, "dim"), route, _path(handoff.target))
    patch = " (with a patch)" if handoff.patch else ""
    detail = f"{printable(handoff.target)}{patch}. {handoff.role} wrote: {quoted(handoff.reason)}"
    return Row(handoff.id, cells, detail)


def run_row(run: Run, files: int | None) -> Row:
    state = f"exit {run.status}" if run.state == "ended" else run.state
    style = {"running": "bold #9ece6a", "crashed": _ALARM}.get(run.state, "")
    tracer = cell(run.tracer) if run.watched else cell("not watched", _ALARM)
    lost = _count(run.lost, _ALARM if run.lost else "dim")
    command = shlex.join(run.command)
    changed = Text("?", "dim", justify="right") if files is None else _count(files)
    cells = (_time(run.started), _roles([run.role]), cell(state, style), tracer)
    cells_after = (_count(run.denials), lost, changed, cell(command, "dim", 64))
    return Row(run.id, cells + cells_after, printable(f"run {run.id}: {command} {run.note}"))


def latest_changes(board: Board, limit: int) -> list[tuple[ReportedChange, str, str]]:
    """Newest first, each with its run and role."""
    known = (run for run in board.runs if run.id in board.changes)
    files = [(each, run.id, run.role) for run in known for each in board.changes[run.id].latest]
    return sorted(files, key=lambda each: -each[0].at)[:limit]


def change_row(change: ReportedChange, run: str, role: str) -> Row:
    what = cell(change.change), _path(change.path), cell(change.remark, "italic")
    source = f" from {change.source}" if change.source else ""
    detail = f"{change.change} {change.path}{source} · run {run} {change.remark}"
    cells = (_time(change.at), _roles([role]), *what)
    return Row(f"{run} {change.path}", cells, printable(detail))


def summary(board: Board) -> Text:
    running = sum(run.state == "running" for run in board.runs)
    parts = [
        Text("seisin", "bold"),
        Text(f"{running:,} of {plural(len(board.runs), 'run')} live"),
        Text(plural(sum(run.denials for run in board.runs), "denial")),
    ]
    if board.folded:
        parts.append(Text(f"{board.folded:,} harmless not shown", "dim"))
    lost, blind = sum(run.lost for run in board.runs), sum(not r.watched for r in board.runs)
    parts.append(Text(f"{lost:,} lost", _ALARM if lost else ""))
    if blind:
        parts.append(Text(f"{plural(blind, 'run')} not watched", _ALARM))
    return Text(" · ").join(parts)


def cell(text: str | None, style: str = "", width: int = _WIDEST) -> Text:
    shown = Text(printable((text or "")[: width + 1]), style)
    shown.truncate(width, overflow="ellipsis")
    return shown


def _path(path: str | None) -> Text:
    """A long path keeps its end, which tells more."""
    shown = printable(path or "")
    return Text(shown if len(shown) <= _WIDEST else "…" + shown[1 - _WIDEST :])


def _roles(names: Iterable[str]) -> Text:
    def colour(name: str) -> str:
        return _ROLE_COLOURS[zlib.crc32(printable(name).encode()) % len(_ROLE_COLOURS)]

    return Text(", ").join(cell(name, colour(name)) for name in names)


def _count(count: int, style: str = "") -> Text:
    return Text(f"{count:,}", style, justify="right")


def _time(at: int | None) -> Text:
    if at is None:
        return Text()
    when = time.localtime(at / 1000)
    today = when[:3] == time.localtime()[:3]
    return Text(time.strftime("%H:%M:%S" if today else "%b %d %H:%M", when), "dim")

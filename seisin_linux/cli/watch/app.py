"""The live view: denials, requests, handoffs and runs, with a person's answers by key."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.events import DescendantFocus
from textual.widgets import Footer, Static

from ...base.errors import Refusal
from ...base.text import printable
from ...journal.query import Filter
from ...policy.parse.load import load_policy
from ...teamwork import grants, handoffs
from ...teamwork.watch_model import ROWS, Board, Feed
from . import rows
from .typed_filter import HELP, parse_filter
from .widgets import Pane, Question

_PAUSE = 0.5  # seconds between looks
_FIRST_PAUSE = 0.05
_WHY = "Why (optional)"


class Watch(App[None]):
    TITLE = "seisin-linux watch"
    CSS_PATH = "watch.tcss"
    AUTO_FOCUS = "#requests, Input"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("g", "grant", "Grant"),
        Binding("d", "decline", "Decline"),
        Binding("f", "finish", "Finish"),
        Binding("slash", "filter", "Filter"),
        Binding("h", "harmless", "Harmless"),
        Binding("n", "focus_next", "Next pane", key_display="tab"),
        Binding("q", "quit", "Quit"),
    ]

    def __init__(self, policy_path: str, state_dir: str, typed: str = "", harmless: bool = False):
        super().__init__()
        self._feed = Feed(policy_path, state_dir)
        self._typed, self._filter = typed, parse_filter(typed)
        self._harmless = harmless
        self._wake = asyncio.Event()
        self.denials = Pane(
            "denials", "time", "role", "action", "target", "whose", "times", "by", follows=True
        )
        self.requests = Pane("requests", "id", "role", "target", "times")
        self.handoffs = Pane("handoffs", "id", "from → to", "target")
        self.runs = Pane(
            "runs",
            "start",
            "role",
            "state",
            "tracer",
            "denials",
            "lost",
            "changed",
            "command",
            follows=True,
        )
        self.changes = Pane("changes", "time", "role", "change", "path", "note", follows=True)
        self._summary = Static("reading the journal", id="summary")
        self._problem, self._detail = Static(id="problem"), Static(id="detail")
        self._detailed: tuple[Pane | None, str] = (None, "")
        self._event_rows, self._run_rows = rows.Rows(rows.event_row), rows.Rows(rows.run_row)
        self._request_rows = rows.Rows(rows.request_row)
        self._handoff_rows = rows.Rows(rows.handoff_row)
        self._change_rows = rows.Rows(rows.change_row)

    def compose(self) -> ComposeResult:
        yield from (self._summary, self._problem, self.denials)
        yield Horizontal(self.requests, self.handoffs, id="queues")
        yield from (self.runs, self.changes, self._detail, Footer())

    def on_mount(self) -> None:
        self.theme = "tokyo-night"
        self._follow()

    @work
    async def _follow(self) -> None:
        drawn: tuple[Board, Filter] | None = None
        while True:
            self._wake.clear()
            filter = self._filter._replace(harmless=None if self._harmless else False)
            # In a long journal the requests take a while, so the rest is drawn before them.
            in_full = drawn is not None
            board = await asyncio.to_thread(self._feed.poll, filter, in_full=in_full)
            if (board, filter) != drawn:
                self._draw(board, drawn[0] if drawn else Board())
                drawn = board, filter
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), _PAUSE if in_full else _FIRST_PAUSE)

    def _draw(self, board: Board, before: Board) -> None:
        self.denials.show(self._event_rows.of(zip(reversed(board.events))))
        if board.requests is not None:
            requests = self._request_rows.of(zip(board.requests[:ROWS]))
            self.requests.show(requests, len(board.requests))
            self.handoffs.show(
                self._handoff_rows.of(zip(board.handoffs[:ROWS])), len(board.handoffs)
            )
        runs = sorted(board.runs, key=lambda run: (run.state != "running", -run.first_seq))
        files = {id: each.files for id, each in board.changes.items()}
        self.runs.show(self._run_rows.of((r, files.get(r.id)) for r in runs[:ROWS]), len(runs))
        if board.changes != before.changes or self._change_rows.is_old:
            changed = sum(each.listed for each in board.changes.values())
            self.changes.show(self._change_rows.of(rows.latest_changes(board, ROWS)), changed)
            self.changes.display = bool(changed)
        filtered = f" · filter: {printable(self._typed)}" if self._typed else ""
        self._summary.update(rows.summary(board) + filtered, layout=False)
        if board.problem != before.problem:
            lines = (board.problem or "").split("\n")
            self._problem.display = board.problem is not None
            self._problem.update(Text("\n".join(map(printable, lines))))
        self._show_detail()

    @on(DescendantFocus)
    @on(Pane.Moved)
    def _show_detail(self) -> None:
        # A message can still arrive while the app closes, when it has no screen to ask.
        if self.screen_stack and isinstance(pane := self.focused, Pane):
            detail = pane.selected.detail if pane.selected else ""
            if (pane, bool(detail)) != (self._detailed[0], bool(self._detailed[1])):
                self.refresh_bindings()  # this builds the footer anew
            if detail != self._detailed[1]:
                self._detail.update(Text(detail), layout=False)
            self._detailed = pane, detail

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        panes = {
            "grant": (self.requests,),
            "decline": (self.requests, self.handoffs),
            "finish": (self.handoffs,),
        }.get(action)
        return panes is None or any(p is self.focused and p.selected for p in panes)

    def action_harmless(self) -> None:
        self._harmless = not self._harmless
        self._wake.set()

    def action_grant(self) -> None:
        def grant(id: str, reason: str) -> str:
            return grants.grant(self._feed.policy_path, self._feed.state_dir, id, reason).describe()

        self._ask("Grant", grant)

    def action_decline(self) -> None:
        def decline(id: str, reason: str) -> str:
            state_dir = self._feed.state_dir
            if id.startswith("h-"):
                handoffs.decline(state_dir, id, None, reason)
            else:
                grants.decline(load_policy(self._feed.policy_path), state_dir, id, reason)
            return f"declined {id}"

        self._ask("Decline", decline)

    def action_finish(self) -> None:
        def finish(id: str, note: str) -> str:
            return f"{handoffs.finish(self._feed.state_dir, id, None, note).id} is done"

        self._ask("Finish", finish)

    @work
    async def _ask(self, verb: str, act: Callable[[str, str], str]) -> None:
        """The answer goes to the row that the question shows, however the table moves meanwhile."""
        row = self.focused.selected if isinstance(self.focused, Pane) else None
        if row is None:
            return
        reason = await self.push_screen_wait(Question(f"{verb} {row.key}?", row.detail, _WHY))
        if reason is not None:
            try:
                self.notify(await asyncio.to_thread(act, row.key, reason), markup=False)
            except Refusal as refusal:
                self.notify(str(refusal), severity="error", timeout=15, markup=False)
            self._wake.set()

    @work
    async def action_filter(self) -> None:
        typed, text = self._typed, HELP
        while (
            answer := await self.push_screen_wait(Question("Filter", text, "Everything", typed))
        ) is not None:
            try:
                self._filter, self._typed = parse_filter(answer), answer.strip()
            except Refusal as refusal:
                typed, text = answer, str(refusal)
            else:
                self._wake.set()
                return

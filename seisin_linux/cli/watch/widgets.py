"""The parts of the live view: a table that keeps its selection, and a question."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import DataTable, Input, Static

from .rows import Row


class Pane(DataTable[Text]):
    def __init__(self, id: str, *columns: str, follows: bool = False):
        """With `follows`, a cursor on the top row stays there as new rows come."""
        super().__init__(id=id, cursor_type="row", cursor_foreground_priority="renderable")
        self._labels, self._follows = columns, follows
        self.shown: Sequence[Row] = ()
        self.border_title = id.capitalize()

    def on_mount(self) -> None:
        self.add_columns(*self._labels)

    @property
    def selected(self) -> Row | None:
        return self.shown[self.cursor_row] if 0 <= self.cursor_row < len(self.shown) else None

    def show(self, rows: Sequence[Row], total: int | None = None) -> None:
        if total is not None:
            cut = f"{len(rows):,} of " if total > len(rows) else ""
            self.border_title = f"{str(self.id).capitalize()} ({cut}{total:,})"
        if rows == self.shown:
            return
        selected, at, scroll = self.selected, self.cursor_row, self.scroll_offset
        if selected and not (self._follows and at == 0):
            at = next((n for n, row in enumerate(rows) if row.key == selected.key), at)
        self.shown = rows
        self.clear(columns=True)
        # Left to itself, the table measures later, and keeps what it drew before that.
        for n, label in enumerate(self._labels):
            self.add_column(label, width=max([len(label), *(r.cells[n].cell_len for r in rows)]))
        for row in rows:
            self.add_row(*row.cells)
        self.scroll_to(*scroll, animate=False, immediate=True)
        self.move_cursor(row=min(at, len(rows) - 1))


class Question(ModalScreen[str | None]):
    """Gives the line that was typed, or None on Escape."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def __init__(self, title: str, text: str, hint: str, value: str = ""):
        super().__init__()
        self._title, self._text = title, text
        self._input = Input(value, placeholder=hint, select_on_focus=False)

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = self._title
            box.border_subtitle = "Enter confirms · Escape cancels"
            yield Static(Text(self._text))
            yield self._input

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        self.dismiss(submitted.value)

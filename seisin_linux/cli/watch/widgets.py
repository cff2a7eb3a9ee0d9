"""The parts of the live view: a table that keeps its selection, and a question."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.events import Click
from textual.geometry import Region, Size
from textual.message import Message
from textual.screen import ModalScreen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Input, Static

from .rows import Row


class Pane(ScrollView, can_focus=True):
    """Textual's own table lays out every row at each change. This draws only those in sight."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"pane--header", "pane--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "turn(-1)", show=False),
        Binding("pagedown", "turn(1)", show=False),
        Binding("ctrl+home,home", "go(0)", show=False),
        Binding("ctrl+end,end", "go(-1)", show=False),
    ]

    class Moved(Message):
        """The cursor has."""

    def __init__(self, id: str, *columns: str, follows: bool = False):
        """With `follows`, a cursor on the top row stays there as new rows come."""
        super().__init__(id=id)
        self._labels, self._follows = columns, follows
        self._widths = [len(label) for label in columns]
        self._cursor = self._width = 0
        self._looks = Style(), Style(), Style()
        self._drawn: dict[tuple[str | None, Style], Strip] = {}  # by a row's key; None: the header
        self.shown: Sequence[Row] = ()
        self.border_title = id.capitalize()

    @property
    def selected(self) -> Row | None:
        return self.shown[self._cursor] if self.shown else None

    def show(self, rows: Sequence[Row], total: int | None = None) -> None:
        if total is not None:
            cut = f"{len(rows):,} of " if total > len(rows) else ""
            title = f"{str(self.id).capitalize()} ({cut}{total:,})"
            if title != self.border_title:
                self.border_title = title
        if rows == self.shown:
            return
        selected, at = self.selected, self._cursor
        if selected and not (self._follows and at == 0):
            at = next((n for n, row in enumerate(rows) if row.key == selected.key), at)
        columns = zip(map(len, self._labels), *(row.widths for row in rows), strict=True)
        widths = [max(column) for column in columns]
        before = {row.key: row for row in self.shown} if widths == self._widths else {}
        same = {row.key for row in rows if before.get(row.key) is row} | {None} if before else set()
        self._drawn = {key: strip for key, strip in self._drawn.items() if key[0] in same}
        self.shown, self._widths = rows, widths
        self.virtual_size = Size(sum(widths) + 2 * len(widths), len(rows) + 1)
        self._move_to(at)

    def render_lines(self, crop: Region) -> list[Strip]:
        plain = self.rich_style  # Textual works these out anew each time
        header, cursor = map(self.get_component_rich_style, ("pane--header", "pane--cursor"))
        self._looks = plain, plain + header, plain + cursor
        self._width = self.scrollable_content_region.width
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        (left, top), (plain, header, cursor) = self.scroll_offset, self._looks
        at = top + y - 1
        if y and at >= len(self.shown):
            return Strip.blank(self._width, plain)
        style = header if not y else cursor if at == self._cursor else plain
        key = self.shown[at].key if y else None, style
        if key not in self._drawn:
            cells = self.shown[at].cells if y else map(Text, self._labels)
            self._drawn[key] = self._line(cells).apply_style(style)
        return self._drawn[key].crop_extend(left, left + self._width, style)

    def _line(self, cells: Iterable[Text]) -> Strip:
        line = Text()
        for cell, width in zip(cells, self._widths, strict=True):
            room = " " * (width - cell.cell_len)
            before, after = (room, "") if cell.justify == "right" else ("", room)
            line.append(f" {before}").append_text(cell).append(f"{after} ")
        return Strip(line.render(self.app.console), line.cell_len)

    def on_click(self, click: Click) -> None:
        if (place := click.get_content_offset(self)) and place.y:
            self._move_to(self.scroll_offset.y + place.y - 1)

    def action_move(self, rows: int) -> None:
        self._move_to(self._cursor + rows)

    def action_turn(self, pages: int) -> None:
        self.action_move(pages * self._rows_in_sight)

    def action_go(self, row: int) -> None:
        self._move_to(row % max(len(self.shown), 1))

    @property
    def _rows_in_sight(self) -> int:
        return max(self.scrollable_content_region.height - 1, 1)

    def _move_to(self, row: int) -> None:
        row, before = max(min(row, len(self.shown) - 1), 0), self._cursor
        if row != before:
            self._cursor = row
            top = min(max(self.scroll_offset.y, row + 1 - self._rows_in_sight), row)
            self.scroll_to(y=top, animate=False)
            self.post_message(self.Moved())
        self.refresh()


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

"""CSV as RFC 4180 has it, with no cell that a spreadsheet would take for a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from ..escape import escape_character, escape_unprintable, unescape
from ..event import Event
from ..render import as_json

COLUMNS = (
    *("v", "seq", "at", "run", "role", "policy", "source", "verdict", "kind", "action", "syscall"),
    *("errno", "target", "other", "owners", "reason", "pid", "comm", "count"),
)
# The full-width signs start a formula too, in some locales. A leading quote is marked so that
# taking one quote off always gives the value back.
_RISKY = tuple("=+-@ '\uff1d\uff0b\uff0d\uff20")
# A spreadsheet may be set to split on another separator than ours. Our quotes are then in the
# middle of a cell and protect nothing, so a sign that could start a cell is written as an escape.
_SIGN_AFTER_SEPARATOR = re.compile(r'([;,|: ]"*)([=+\-@\uff1d\uff0b\uff0d\uff20])')


def header() -> bytes:
    return _table([COLUMNS])


def encode(events: Sequence[Event]) -> bytes:
    return _table([_cell(record.get(name)) for name in COLUMNS] for record in map(as_json, events))


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = " ".join(value)
    if not isinstance(value, str):
        return value
    text = value if value.isprintable() else escape_unprintable(unescape(value))
    text = _SIGN_AFTER_SEPARATOR.sub(lambda found: found[1] + escape_character(found[2]), text)
    return "'" + text if text.startswith(_RISKY) else text


def _table(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    plain, quoting = csv.writer(text), csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:  # some spreadsheets split on `,` and `;` at once
        (quoting if any(type(cell) is str and ";" in cell for cell in row) else plain).writerow(row)
    return text.getvalue().encode()

"""Read a role's `writes`: patterns, and exceptions that take from the patterns above them.

    writes = ["**", { except = "scripts/**" }, "scripts/bench/**"]

An inner list keeps its exceptions to itself.
"""

from typing import Any

from ..rules.model import Except
from ..rules.patterns import Pattern
from . import fields
from .table import Table

_KEY = "writes"


def read_writes(table: Table) -> tuple[tuple[Pattern, ...], tuple[Except, ...]]:
    items = table.values.get(_KEY)
    if not isinstance(items, list) or all(isinstance(item, str) for item in items):
        return fields.patterns(table, _KEY), ()
    writes: list[Pattern] = []
    exceptions: list[Except] = []

    def read(items: list[Any], place: tuple[int, ...]) -> None:
        first = len(writes)
        for index, item in enumerate(items):
            line = table.line(_KEY, *place, index)
            if isinstance(item, list) and not place and any(isinstance(i, dict) for i in item):
                read(item, (index,))
            elif not isinstance(item, dict):
                writes.append(fields.one_pattern(table, _KEY, table.entry(_KEY, item, line)))
            elif list(item) != ["except"]:
                cause = f"a table in {table.name(_KEY)} must have the one key `except`"
                raise table.source.refuse(line, cause, 'write { except = "src/generated/**" }')
            elif len(writes) == first:
                cause = f"this exception in {table.name(_KEY)} has no pattern above it"
                raise table.source.refuse(line, cause, "move it below those that it takes from")
            else:
                inner = Table(table.source, (*table.place, _KEY, *place, index), item)
                above = range(first, len(writes))
                exceptions.extend(Except(p, above) for p in fields.patterns(inner, "except"))

    read(items, ())
    return tuple(writes), tuple(exceptions)

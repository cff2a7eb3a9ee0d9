"""A TOML table whose values come out typed, with their lines, or as a refusal."""

import tomllib
from collections.abc import Sequence
from typing import Any

from ...base.errors import Refusal
from ...base.text import printable, quoted
from ..rules.model import Entry
from .positions import Place, find_lines, tidy

MAX_STRING = 4096

_KINDS = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "a table",
}


class TomlFile:
    """One file: where things stand in it, and the warnings gathered while reading it."""

    def __init__(self, path: str, lines: dict[Place, int]):
        self.path = path
        self.lines = lines
        self.warnings: list[Entry] = []
        self.inert: list[Entry] = []
        self.patterns = 0

    def refuse(self, line: int, cause: str, fix: str) -> Refusal:
        return Refusal(cause, fix, file=self.path, line=line)


class Table:
    def __init__(self, source: TomlFile, place: Place, values: dict[str, Any]):
        self.source = source
        self.place = place
        self.values = values

    def line(self, *below: str | int) -> int:
        place = (*self.place, *below)
        while place and place not in self.source.lines:
            place = place[:-1]
        return self.source.lines.get(place, 1)

    def name(self, *below: str) -> str:
        return ".".join(map(str, (*self.place, *below)))

    def refuse(self, key: str, problem: str, fix: str) -> Refusal:
        return self.source.refuse(self.line(key), f"{quoted(self.name(key))} {problem}", fix)

    def reject(self, key: str, entry: Entry, problem: str, fix: str) -> Refusal:
        return self.source.refuse(entry.line, self._about(key, entry, problem), fix)

    def warn(self, key: str, entry: Entry, problem: str) -> None:
        self.source.warnings.append(Entry(self._about(key, entry, problem), entry.line))

    def _about(self, key: str, entry: Entry, problem: str) -> str:
        return f"{quoted(entry.text)} in {printable(self.name(key))} {problem}"

    def only(self, known: Sequence[str], elsewhere: dict[str, str] | None = None) -> None:
        """Refuse unknown keys. `elsewhere` has the fix for keys that belong in another table."""
        for key in self.values:
            if key not in known:
                from ...base.spelling import suggest

                fix = (elsewhere or {}).get(key) or suggest(key, known)
                where = f"in [{printable(self.name())}]" if self.place else "at the top level"
                raise self.source.refuse(self.line(key), f"unknown key {quoted(key)} {where}", fix)

    def table(self, key: str) -> "Table":
        value = self.values.get(key, {})
        if not isinstance(value, dict):
            fix = f"put its keys under the line [{printable(self.name(key))}]"
            raise self.refuse(key, f"must be a table, not {_kind(value)}", fix)
        return Table(self.source, (*self.place, key), value)

    def flag(self, key: str, default: bool) -> bool:
        value = self.values.get(key, default)
        if not isinstance(value, bool):
            fix = f"write {key} = true or {key} = false, without quotes"
            raise self.refuse(key, f"must be true or false, not {_kind(value)}", fix)
        return value

    def choice(self, key: str, choices: Sequence[str]) -> str | None:
        value = self.values.get(key)
        if value is not None and not isinstance(value, str):
            fix = f"use one of these, in quotes: {', '.join(choices)}"
            raise self.refuse(key, f"must be a string, not {_kind(value)}", fix)
        if value is not None and not value.strip():
            raise self.refuse(key, "is empty", f"remove it, or use one of: {', '.join(choices)}")
        return None if value is None else self.choices(key, choices)[0]

    def choices(self, key: str, choices: Sequence[str]) -> tuple[str, ...]:
        for entry in self.entries(key):
            if entry.text not in choices:
                from ...base.spelling import suggest

                raise self.reject(key, entry, "is not a known value", suggest(entry.text, choices))
        return self.texts(key)

    def entries(self, key: str, *, numbers: bool = False, blank: bool = False) -> tuple[Entry, ...]:
        """A list of strings; a lone string is a list of one."""
        if key not in self.values:
            return ()
        value = self.values[key]
        return tuple(
            self.entry(key, item, self.line(key, index), numbers=numbers, blank=blank)
            for index, item in enumerate(value if isinstance(value, list) else [value])
        )

    def entry(
        self, key: str, item: object, line: int, *, numbers: bool = False, blank: bool = False
    ) -> Entry:
        text = str(item) if numbers and type(item) is int and abs(item) < 1 << 63 else item
        if not isinstance(text, str):
            cause = f"{printable(self.name(key))} takes strings, not {_kind(item)}"
            example = "[8080]" if numbers else '["one", "two"]'
            raise self.source.refuse(line, cause, f"write a list such as {key} = {example}")
        return self._checked(key, Entry(text, line), blank)

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(entry.text for entry in self.entries(key))

    def argv(self, key: str) -> tuple[str, ...]:
        words = self.entries(key, blank=True)
        if key in self.values and not (words and words[0].text):
            raise self.refuse(key, "names no program", f'write {key} = ["program", "argument"]')
        if len(words) == 1 and " " in words[0].text:
            self.warn(key, words[0], "is one program name: no shell splits it; list each word")
        return tuple(word.text for word in words)

    def _checked(self, key: str, entry: Entry, blank: bool) -> Entry:
        if len(entry.text) > MAX_STRING:
            problem = f"is longer than the limit of {MAX_STRING:,} characters"
            raise self.reject(key, entry, problem, "shorten it")
        if "\0" in entry.text:
            raise self.reject(key, entry, "holds a NUL character", "remove that character")
        if not blank and not entry.text.strip():
            cause = f"{printable(self.name(key))} has an empty entry"
            raise self.source.refuse(entry.line, cause, f"remove it; {key} = [] is an empty list")
        return entry


def parse_table(text: str, path: str) -> Table:
    text = tidy(text)
    source = TomlFile(path, find_lines(text, path))
    try:
        return Table(source, (), tomllib.loads(text))
    except ValueError as error:  # TOMLDecodeError, or a number too long to convert
        from .syntax import syntax_refusal

        raise syntax_refusal(str(error), text, path) from None


def _kind(value: object) -> str:
    return _KINDS.get(type(value), "a date")

"""Read manifests and settings as data. A file that cannot be read is named and passed over."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from xml.etree import ElementTree

import yaml

from ....base.errors import Refusal
from ....base.files import read_limited, read_text
from ....base.text import printable
from ....policy.parse.positions import find_lines

MAX_BYTES = 1 << 20
MAX_YAML_BYTES = 128 << 10  # its parser is far slower than the others

T = TypeVar("T")


class Documents:
    """Paths are relative to the root, or absolute. A missing file reads as an empty one."""

    def __init__(self, root: str):
        self.root = root
        self.problems: dict[str, str] = {}  # a note for each file that was passed over
        self._tables: dict[str, Any] = {}

    def text(self, *path: str, limit: int = MAX_BYTES) -> str:
        return self._read(path, lambda file: read_text(file, limit)) or ""

    def table(self, *path: str) -> Any:
        """JSON, YAML or TOML, by the file's name. Use `dig` and `strings` on what it holds."""
        file = os.path.join(self.root, *path)
        if file not in self._tables:
            self._tables[file] = self._read(path, _parse)
        return self._tables[file]

    def elements(self, *path: str, where: str) -> list[str]:
        """The texts of an XML file's elements that an XPath finds."""
        tree = self._read(
            path, lambda file: ElementTree.fromstring(read_limited(file, MAX_BYTES).lstrip())
        )
        return [] if tree is None else [(e.text or "").strip() for e in tree.iterfind(where)]

    def shown(self, *path: str) -> str:
        file, home = os.path.join(*path), os.path.expanduser("~/")
        return f"~/{file.removeprefix(home)}" if file.startswith(home) else file

    def _read(self, path: tuple[str, ...], parse: Callable[[str], T]) -> T | None:
        file = os.path.join(self.root, *path)
        if not os.path.isfile(file):
            return None
        try:
            return parse(file)
        except Refusal as refusal:
            line, cause = refusal.line, refusal.cause
        except (ValueError, LookupError, RecursionError, yaml.YAMLError, SyntaxError) as error:
            # A parser's own message may quote the line, and the line may hold a credential.
            lines = re.findall(r"line (\d+)", str(error))
            line, cause = int(lines[-1]) if lines else None, "its syntax is not valid"
        place = printable(self.shown(*path)) + (f":{line}" if line else "")
        self.problems[file] = f"{place} was passed over: {cause}"
        return None


def _parse(file: str) -> Any:
    if file.endswith((".yaml", ".yml")):
        return yaml.load(read_text(file, MAX_YAML_BYTES), yaml.BaseLoader)  # strings, no objects
    text = read_text(file, MAX_BYTES)
    if file.endswith(".json"):
        return json.loads(text) if text.strip() else None
    find_lines(text, file)  # refuses the deep keys on which tomllib takes quadratic time
    return tomllib.loads(text)


def dig(value: Any, *keys: str) -> Any:
    """What nested tables hold under these keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def strings(value: Any) -> list[str]:
    """The strings in a list; a lone string is a list of one."""
    return [
        item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)
    ]


def members(value: Any) -> Iterator[Any]:
    """The items of a list, or the values of a table."""
    if isinstance(value, list | dict):
        yield from value.values() if isinstance(value, dict) else value

"""An agent's JSON settings: read as people save them, and written back in the same style."""

import json
import math
import os
import re
from collections import Counter

from ..base.errors import Refusal
from ..base.files import read_text
from ..base.text import printable
from .adapter import Json

MAX_BYTES = 2 * 1024 * 1024
MAX_DEPTH = 64

_STRING = r'"(?:[^"\\]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*+|/\*.*?(?:\*/|\Z)", re.S)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])", re.S)


def parse(text: str, source: str, *, comments: bool = False) -> Json:
    if comments:
        for extra in (_COMMENT, _LAST_COMMA):
            text = extra.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        value = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg}"
        raise Refusal(cause, "mend the syntax", file=source, line=error.lineno) from None
    except ValueError:
        raise Refusal("a number is too long", "shorten it", file=source) from None
    except RecursionError:
        value = None
    else:
        if not isinstance(value, dict):
            raise Refusal("the settings are not a JSON object", "put them in { }", file=source)
    if value is None or _too_deep(value):
        raise Refusal(f"nested deeper than the limit of {MAX_DEPTH}", "flatten it", file=source)
    return value


def read(path: str) -> Json:
    """A file that may hold comments, and may be missing."""
    text = read_text(path, MAX_BYTES) if os.path.exists(path) else ""
    return parse(text, path, comments=True)


def _too_deep(value: Json) -> bool:
    level: list[object] = [value]
    for _ in range(MAX_DEPTH):
        containers = (v.values() if isinstance(v, dict) else v for v in level)
        level = [p for c in containers for p in c if isinstance(p, dict | list)]  # type: ignore[attr-defined]
    return bool(level)


def merged(own: Json, added: Json, source: str) -> Json:
    """Objects are merged, lists are joined, and any other added value wins."""
    result = dict(own)
    for key, value in added.items():
        old = own.get(key)
        if old is None or not isinstance(value, dict | list):
            result[key] = value
        elif isinstance(old, dict) and isinstance(value, dict):
            result[key] = merged(old, value, source)
        elif isinstance(old, list) and isinstance(value, list):
            result[key] = old + [item for item in value if item not in old]
        else:
            shape = "an object" if isinstance(value, dict) else "a list"
            raise Refusal(f"`{key}` is not {shape}", f"make it {shape}", file=source)
    return result


def dumped_like(text: str | None, value: Json, source: str) -> str:
    """With the indentation of `text`, which is refused if a part of it would not come back."""

    def each_once(pairs: list[tuple[str, object]]) -> None:
        for key, times in Counter(key for key, _ in pairs).items():
            if times > 1:
                cause = f"the key `{printable(key[:80])}` stands twice, and one would be lost"
                raise Refusal(cause, "join the two, or rename one", file=source)

    def finite(number: str) -> None:
        if math.isinf(float(number)):
            raise Refusal(f"the number {number[:80]} is too large", "lower it", file=source)

    if text and text.strip():
        json.loads(text, object_pairs_hook=each_once, parse_float=finite)
    indent = re.search(r'^([ \t]+)"', text or "", re.M)
    dumped = json.dumps(value, indent=indent[1] if indent else 2, ensure_ascii=False)
    # A lone surrogate stays escaped.
    return dumped.encode(errors="backslashreplace").decode() + "\n"

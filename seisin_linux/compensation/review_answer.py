"""Read what a reviewer printed, and hold it to the change."""

import json
import os
import re
from contextlib import suppress
from typing import Any

from ..base.text import quoted
from .change import Change
from .dependencies import within
from .evidence import suspect
from .finding import Finding, Line

_OBJECT = re.compile(r'(?<!":)(?<!": )\{\s*"')  # but not the value of another's key
_NUMBER = re.compile(r"\d{1,9}")
_PLACE = re.compile(r"(:\d{1,9}){1,2}$")  # as in `prices.py:12`
_MAX_ANSWER = 32_000  # characters at the end of the output, in which the answer is looked for
_MAX_WHY = 500
_MAX_LINES = 10


class NoAnswer(Exception):
    """The reviewer failed, or said something that cannot be so."""


def answer_in(output: str) -> dict[str, Any]:
    """The last one counts, as a model may think aloud. If that is broken, no earlier one does."""
    output = rest = output[-_MAX_ANSWER:]
    answer: dict[str, Any] = {}
    end = 0
    while start := _OBJECT.search(output, end):
        end = start.end()
        with suppress(ValueError, RecursionError):
            found, end = json.JSONDecoder().raw_decode(output, start.start())
            if "verdict" in found:
                answer, rest = found | {"verdict": str(found["verdict"]).lower()}, output[end:]
    if answer.get("verdict") in ("clean", "compensation") and '"verdict"' not in rest:
        return answer
    raise NoAnswer(f"printed no verdict in JSON; its output ends {quoted(output.strip()[-80:])}")


def why(answer: dict[str, Any]) -> str:
    return " ".join(str(answer.get("why") or "it gave no reason").split())[:_MAX_WHY]


def accusation(change: Change, answer: dict[str, Any]) -> Finding:
    """Only the reason is taken on trust."""
    cause = _path(change, answer.get("cause"))
    if cause not in change.base or change.is_own(cause):
        named = quoted(str(answer.get("cause")))
        raise NoAnswer(f"blames {named}, which is no file of another role's: {why(answer)}")
    cited = answer.get("lines")
    lines: dict[tuple[str, int], Line] = {}
    for each in cited if isinstance(cited, list) else ():
        path = _path(change, each.get("file")) if isinstance(each, dict) else ""
        if path in change.edits and (number := _NUMBER.search(str(each.get("line")))):
            line = change.quote(path, int(number[0]), f"works around {change.display(cause)}")
            lines[line.file, line.line] = line
    if not lines:
        raise NoAnswer(f"sees a compensation, but names no changed line: {why(answer)}")
    shown = tuple(sorted(lines.values())[:_MAX_LINES])
    return suspect(change, cause, shown, (f"the reviewer says: {why(answer)}",))


def _path(change: Change, named: object) -> str:
    return (
        within(change.top, os.path.join(change.rules.context.root, _PLACE.sub("", str(named))))
        or ""
    )

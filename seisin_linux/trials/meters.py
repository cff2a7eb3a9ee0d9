"""Tool calls and tokens, from the accounts that each agent's program prints as JSON lines."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

Json = dict[str, Any]


class Usage(NamedTuple):
    tool_calls: int
    tokens: int | None  # input, cached input and output; None if the program gave no figure


class Meter(NamedTuple):
    flags: tuple[str, ...]  # make a headless run print its accounts
    unconfined: tuple[str, ...]  # switch the program's own sandbox off, as a run does
    added_by: Callable[[Json], Usage]  # one line
    omits_blocked: bool = False  # its accounts leave out the calls that a hook blocked

    def read(self, lines: Iterable[bytes]) -> Usage:
        parts = list(self._parts(lines))
        tokens = [part.tokens for part in parts if part.tokens is not None]
        return Usage(sum(part.tool_calls for part in parts), sum(tokens) if tokens else None)

    def _parts(self, lines: Iterable[bytes]) -> Iterator[Usage]:
        for line in lines:
            with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
                yield self.added_by(json.loads(line))


def _claude(line: Json) -> Usage:
    if line["type"] == "result":
        return Usage(0, sum(n for name, n in line["usage"].items() if name.endswith("put_tokens")))
    blocks = line["message"]["content"] if line["type"] == "assistant" else ()
    return Usage(sum(block["type"] == "tool_use" for block in blocks), None)


def _codex(line: Json) -> Usage:
    if line["type"] == "turn.completed":
        return Usage(0, line["usage"]["input_tokens"] + line["usage"]["output_tokens"])
    tools = ("command_execution", "file_change", "mcp_tool_call", "web_search")
    return Usage(int(line["type"] == "item.completed" and line["item"]["type"] in tools), None)


def _opencode(line: Json) -> Usage:
    if line["type"] == "step_finish":
        used = line["part"]["tokens"]
        cached = sum(used["cache"].values())
        return Usage(0, used["input"] + used["output"] + used["reasoning"] + cached)
    return Usage(int(line["type"] == "tool_use"), None)


METERS = {
    "claude": Meter(("--output-format=stream-json", "--verbose"), (), _claude),
    "codex": Meter(("--json",), ("--sandbox=danger-full-access",), _codex, omits_blocked=True),
    "opencode": Meter(("--format=json",), (), _opencode),
}

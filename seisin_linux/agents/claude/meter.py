"""Tool calls and tokens, from the JSON lines that a headless Claude Code prints."""

from ..adapter import Json
from ..meter import Meter, Usage


def _added_by(line: Json) -> Usage:
    if line["type"] == "result":
        return Usage(0, sum(n for name, n in line["usage"].items() if name.endswith("put_tokens")))
    blocks = line["message"]["content"] if line["type"] == "assistant" else ()
    return Usage(sum(block["type"] == "tool_use" for block in blocks), None)


METER = Meter(flags=("--output-format=stream-json", "--verbose"), added_by=_added_by)

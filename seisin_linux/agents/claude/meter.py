"""Tool calls and tokens, from the JSON lines that a headless Claude Code prints."""

from ..adapter import Json
from ..meter import Meter, Usage


def _added_by(line: Json) -> Usage:
    if line["type"] == "result":
        used = line["usage"]
        tokens = sum(count for name, count in used.items() if name.endswith("put_tokens"))
        return Usage(tool_calls=0, tokens=tokens, cached=used.get("cache_read_input_tokens", 0))
    blocks = line["message"]["content"] if line["type"] == "assistant" else ()
    return Usage(sum(block["type"] == "tool_use" for block in blocks), None)


METER = Meter(flags=("--output-format=stream-json", "--verbose"), added_by=_added_by)

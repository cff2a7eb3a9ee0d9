"""Tool calls and tokens, from the JSON lines that a headless Qwen Code prints."""

from ..adapter import Json
from ..meter import Meter, Usage


def _added_by(line: Json) -> Usage:
    if line["type"] == "result":
        used = line["usage"]
        tokens = used["input_tokens"] + used["output_tokens"]  # the input includes what was cached
        return Usage(tool_calls=0, tokens=tokens, cached=used.get("cache_read_input_tokens", 0))
    blocks = line["message"]["content"] if line["type"] == "assistant" else ()
    return Usage(sum(block["type"] == "tool_use" for block in blocks), None)


METER = Meter(flags=("--output-format=stream-json",), added_by=_added_by)

"""Tool calls and tokens, from the JSON lines that a headless pi prints."""

from ..adapter import Json
from ..meter import Meter, Usage


def _added_by(line: Json) -> Usage:
    if line["type"] == "turn_end":
        used = line["message"]["usage"]
        return Usage(tool_calls=0, tokens=used["totalTokens"], cached=used["cacheRead"])
    return Usage(int(line["type"] == "tool_execution_start"), None)


METER = Meter(flags=("--mode", "json"), added_by=_added_by)

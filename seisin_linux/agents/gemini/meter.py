"""Tool calls and tokens, from the JSON lines that a headless Gemini CLI prints."""

from ..adapter import Json
from ..meter import Meter, Usage


def _added_by(line: Json) -> Usage:
    if line["type"] == "result":
        used = line["stats"]
        return Usage(tool_calls=0, tokens=used["total_tokens"], cached=used["cached"])
    return Usage(int(line["type"] == "tool_use"), None)


METER = Meter(
    flags=("--output-format=stream-json",), added_by=_added_by, unconfined=("--skip-trust",)
)

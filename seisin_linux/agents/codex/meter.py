"""Tool calls and tokens, from the JSON lines that a headless Codex prints."""

from ..adapter import Json
from ..meter import Meter, Usage


def _added_by(line: Json) -> Usage:
    if line["type"] == "turn.completed":
        used = line["usage"]
        tokens = used["input_tokens"] + used["output_tokens"]
        return Usage(tool_calls=0, tokens=tokens, cached=used.get("cached_input_tokens", 0))
    tools = ("command_execution", "file_change", "mcp_tool_call", "web_search")
    return Usage(int(line["type"] == "item.completed" and line["item"]["type"] in tools), None)


METER = Meter(
    flags=("--json",),
    added_by=_added_by,
    unconfined=("--sandbox=danger-full-access",),
    omits_blocked=True,
)

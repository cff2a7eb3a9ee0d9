"""Tool calls and tokens, from the JSON lines that a headless opencode prints."""

from ..adapter import Json
from ..meter import Meter, Usage


def _added_by(line: Json) -> Usage:
    if line["type"] == "step_finish":
        used = line["part"]["tokens"]
        tokens = used["input"] + used["output"] + used["reasoning"] + sum(used["cache"].values())
        return Usage(tool_calls=0, tokens=tokens, cached=used["cache"].get("read", 0))
    return Usage(int(line["type"] == "tool_use"), None)


METER = Meter(flags=("--format=json",), added_by=_added_by)

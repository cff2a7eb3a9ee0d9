"""Tool calls, from the JSON lines that a headless Copilot CLI prints."""

from ..adapter import Json
from ..meter import Meter, Usage


def _added_by(line: Json) -> Usage:
    return Usage(int(line["type"] == "tool.execution_start"), None)


METER = Meter(flags=("--output-format=json",), added_by=_added_by)

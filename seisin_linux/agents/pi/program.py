"""How a scripted model drives pi: its headless command and its tools."""

import os

from ..adapter import Json
from ..program import MADE_UP_KEY, Offline, Program
from ..scripted_model import ToolCall


class PiProgram(Program):
    name = "pi"
    version = "1.10.0"
    home_variables = ("PI_CODING_AGENT_DIR",)

    def offline(self, url: str) -> Offline:
        flags = ["-e", f"{os.path.dirname(__file__)}/scripted.js", "--model", "scripted/model"]
        return Offline(flags, {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": MADE_UP_KEY})

    def headless(self, prompt: str) -> list[str]:
        return ["-p", prompt]

    def shell(self, command: str) -> ToolCall:
        return ToolCall("bash", {"command": command})

    def edit(self, path: str, old_line: str, new_line: str) -> list[ToolCall]:
        edits = [{"oldText": old_line, "newText": new_line}]
        return [ToolCall("edit", {"path": path, "edits": edits})]

    def create(self, path: str, line: str) -> ToolCall:
        return ToolCall("write", {"path": path, "content": f"{line}\n"})

    def mcp(self, server: str, tool: str, arguments: Json) -> ToolCall:
        return super().mcp(server.replace("-", "_"), tool, arguments)


PROGRAM = PiProgram()

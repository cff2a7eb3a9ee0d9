"""How a scripted model drives opencode 2: its headless command and its tools."""

import json

from ..adapter import MCP_SERVER, Json
from ..opencode.program import OpencodeProgram
from ..scripted_model import ToolCall


class Opencode2Program(OpencodeProgram):
    """It reads opencode 1's settings, and so is pointed at a model in the same way."""

    name = "opencode2"
    version = "2.2.5"

    def headless(self, prompt: str) -> list[str]:
        return ["run", "--standalone", prompt]

    def shell(self, command: str) -> ToolCall:
        return ToolCall("shell", {"command": command})

    def edit(self, path: str, old_line: str, new_line: str) -> list[ToolCall]:
        return [ToolCall("edit", {"path": path, "oldString": old_line, "newString": new_line})]

    def create(self, path: str, line: str) -> ToolCall:
        return ToolCall("write", {"path": path, "content": f"{line}\n"})

    def mcp(self, server: str, tool: str, arguments: Json) -> ToolCall:
        if server == MCP_SERVER:
            return super().mcp(server, tool, arguments)
        return in_code_mode(server, tool, arguments)


def in_code_mode(group: str, tool: str, arguments: Json) -> ToolCall:
    """By default, a model reaches an MCP server's tools from JavaScript."""
    call = f"tools[{json.dumps(group)}][{json.dumps(tool)}]({json.dumps(arguments)})"
    return ToolCall("execute", {"code": f"return await {call}"})


PROGRAM = Opencode2Program()

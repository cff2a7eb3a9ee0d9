"""How a scripted model drives Copilot CLI: its headless command and its tools."""

from ..adapter import Json
from ..program import MADE_UP_KEY, Offline, Program
from ..scripted_model import ToolCall


class CopilotProgram(Program):
    name = "copilot"
    version = "1.0.102"
    home_variables = ("COPILOT_HOME",)

    def offline(self, url: str) -> Offline:
        env = {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": MADE_UP_KEY,
            "COPILOT_MODEL": "scripted",
            "COPILOT_OFFLINE": "true",
        }
        return Offline([], env)

    def headless(self, prompt: str) -> list[str]:
        return ["--allow-all", "-p", prompt]

    def shell(self, command: str) -> ToolCall:
        return ToolCall("bash", {"command": command, "description": "Run", "initial_wait": 120})

    def edit(self, path: str, old_line: str, new_line: str) -> list[ToolCall]:
        return [ToolCall("edit", {"path": path, "old_str": old_line, "new_str": new_line})]

    def create(self, path: str, line: str) -> ToolCall:
        return ToolCall("create", {"path": path, "file_text": f"{line}\n"})

    def mcp(self, server: str, tool: str, arguments: Json) -> ToolCall:
        return ToolCall(f"{server}-{tool}", arguments)


PROGRAM = CopilotProgram()

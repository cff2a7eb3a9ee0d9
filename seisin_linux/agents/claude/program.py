"""How a scripted model drives Claude Code: its headless command and its tools."""

import json

from ..program import MADE_UP_KEY, Offline, Program
from ..scripted_model import ToolCall


class ClaudeProgram(Program):
    name = "claude"
    version = "2.1.358"
    home_variables = ("CLAUDE_CONFIG_DIR",)

    def offline(self, url: str) -> Offline:
        env = {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": MADE_UP_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        # The `env` of a user's settings would win over the process's own.
        return Offline(["--settings", json.dumps({"env": env})], env)

    def headless(self, prompt: str) -> list[str]:
        return ["--allowedTools=Bash", "--permission-mode=acceptEdits", "-p", prompt]

    def shell(self, command: str) -> ToolCall:
        return ToolCall("Bash", {"command": command})

    def edit(self, path: str, old_line: str, new_line: str) -> list[ToolCall]:
        change = {"file_path": path, "old_string": old_line, "new_string": new_line}
        return [ToolCall("Read", {"file_path": path}), ToolCall("Edit", change)]

    def create(self, path: str, line: str) -> ToolCall:
        return ToolCall("Write", {"file_path": path, "content": f"{line}\n"})


PROGRAM = ClaudeProgram()

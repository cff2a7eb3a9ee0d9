"""How a scripted model drives opencode: its headless command and its tools."""

import json

from ..adapter import Json
from ..program import MADE_UP_KEY, Offline, Program
from ..scripted_model import ToolCall


class OpencodeProgram(Program):
    name = "opencode"
    version = "1.19.5"

    def offline(self, url: str) -> Offline:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": MADE_UP_KEY},
            "models": {"model": {}},
        }
        model = "scripted/model"
        config = {"provider": {"scripted": provider}, "model": model, "small_model": model}
        env = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENAI_BASE_URL": url,  # a run admits the host or port that this names
            "npm_config_registry": url,  # else it waits a minute for a package at its start
        }
        return Offline([], env)

    def headless(self, prompt: str) -> list[str]:
        return ["run", prompt]

    def shell(self, command: str) -> ToolCall:
        return ToolCall("bash", {"command": command, "description": "Run a command"})

    def edit(self, path: str, old_line: str, new_line: str) -> list[ToolCall]:
        return [ToolCall("edit", {"filePath": path, "oldString": old_line, "newString": new_line})]

    def create(self, path: str, line: str) -> ToolCall:
        return ToolCall("write", {"filePath": path, "content": f"{line}\n"})

    def mcp(self, server: str, tool: str, arguments: Json) -> ToolCall:
        return ToolCall(f"{server}_{tool}", arguments)


PROGRAM = OpencodeProgram()

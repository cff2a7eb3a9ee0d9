"""How a scripted model drives Codex: its headless command and its tools."""

from ..adapter import Json
from ..program import MADE_UP_KEY, Offline, Program
from ..scripted_model import ToolCall


class CodexProgram(Program):
    name = "codex"
    version = "0.177.3"
    home_variables = ("CODEX_HOME",)

    def offline(self, url: str) -> Offline:
        provider = f'name="scripted",base_url="{url}/v1",env_key="OPENAI_API_KEY"'
        settings = [
            'model="gpt-5.5"',  # later models call their tools from JavaScript
            'model_provider="scripted"',
            f'model_providers.scripted={{{provider},wire_api="responses"}}',
            "features.plugins=false",
            "analytics.enabled=false",
            "check_for_update_on_startup=false",
        ]
        flags = [word for setting in settings for word in ("-c", setting)]
        return Offline(flags, {"OPENAI_API_KEY": MADE_UP_KEY, "OPENAI_BASE_URL": f"{url}/v1"})

    def headless(self, prompt: str) -> list[str]:
        return ["exec", "--skip-git-repo-check", prompt]

    def shell(self, command: str) -> ToolCall:
        return ToolCall("exec_command", {"cmd": command, "yield_time_ms": 30000})

    def edit(self, path: str, old_line: str, new_line: str) -> list[ToolCall]:
        return [_patch(f"*** Update File: {path}\n@@\n-{old_line}\n+{new_line}")]

    def create(self, path: str, line: str) -> ToolCall:
        return _patch(f"*** Add File: {path}\n+{line}")

    def mcp(self, server: str, tool: str, arguments: Json) -> ToolCall:
        return ToolCall(tool, arguments, f"mcp__{server}")


def _patch(body: str) -> ToolCall:
    return ToolCall("apply_patch", f"*** Begin Patch\n{body}\n*** End Patch\n")


PROGRAM = CodexProgram()

"""How a scripted model drives Qwen Code: its headless command and its tools."""

from ..program import MADE_UP_KEY, Offline, Program
from ..scripted_model import ToolCall


class QwenProgram(Program):
    name = "qwen"
    version = "0.24.4"
    home_variables = ("QWEN_HOME",)

    def offline(self, url: str) -> Offline:
        env = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": MADE_UP_KEY}
        # Flags, since a provider in the user's settings would win over the variables.
        flags = ["--auth-type", "openai", "--model", "scripted", "--openai-base-url", f"{url}/v1"]
        return Offline(flags, env)

    def headless(self, prompt: str) -> list[str]:
        return ["--approval-mode=yolo", "-p", prompt]

    def shell(self, command: str) -> ToolCall:
        return ToolCall("run_shell_command", {"command": command})

    def edit(self, path: str, old_line: str, new_line: str) -> list[ToolCall]:
        change = {"file_path": path, "old_string": old_line, "new_string": new_line}
        return [ToolCall("read_file", {"file_path": path}), ToolCall("edit", change)]

    def create(self, path: str, line: str) -> ToolCall:
        return ToolCall("write_file", {"file_path": path, "content": f"{line}\n"})


PROGRAM = QwenProgram()

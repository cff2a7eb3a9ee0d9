"""How a scripted model drives Gemini CLI: its API, its headless command and its tools."""

from collections.abc import Iterator

from ..adapter import Json
from ..program import MADE_UP_KEY, Offline, Program
from ..scripted_model import Reply, ToolCall

MODEL = "gemini-2.5-pro"


def generated(reply: Reply, key: str) -> Iterator[Json]:
    part: Json
    if isinstance(reply, str):
        part = {"text": reply}
    else:
        part = {"functionCall": {"id": f"call_{key}", "name": reply.tool, "args": reply.arguments}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    yield {"candidates": [candidate], "usageMetadata": usage}


class GeminiProgram(Program):
    name = "gemini"
    version = "0.72.0"
    home_variables = ("GEMINI_CLI_HOME",)
    apis = {f"/v1beta/models/{MODEL}:streamGenerateContent": generated}  # noqa: RUF012

    def offline(self, url: str) -> Offline:
        env = {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": MADE_UP_KEY,
            "GEMINI_CLI_AUTH_OVERRIDE": "gemini-api-key",  # wins over the user's login
        }
        return Offline(["--model", MODEL], env)

    def headless(self, prompt: str) -> list[str]:
        return ["--approval-mode=yolo", "-p", prompt]

    def shell(self, command: str) -> ToolCall:
        return ToolCall("run_shell_command", {"command": command})

    def edit(self, path: str, old_line: str, new_line: str) -> list[ToolCall]:
        change = {"file_path": path, "old_string": old_line, "new_string": new_line}
        return [ToolCall("replace", change | {"instruction": "Replace the line."})]

    def create(self, path: str, line: str) -> ToolCall:
        return ToolCall("write_file", {"file_path": path, "content": f"{line}\n"})

    def mcp(self, server: str, tool: str, arguments: Json) -> ToolCall:
        return ToolCall(f"mcp_{server}_{tool}", arguments)


PROGRAM = GeminiProgram()

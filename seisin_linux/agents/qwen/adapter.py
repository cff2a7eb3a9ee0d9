"""How Qwen Code is given our hooks, and which of its tools name a file."""

import os
from collections.abc import Mapping

from .. import arguments, launch_home, settings
from ..adapter import (
    LONGEST_CALL,
    MCP_SERVER,
    TIMEOUT,
    Json,
    Launch,
    home_folder,
    mcp_server,
    text_at,
)
from ..command_hooks import MOMENTS, CommandHooks

_CHORES = "auth board channel extensions hooks mcp sandbox sessions update -l --list-extensions"
_SWITCHES = """-d --debug --bare --safe-mode --insecure --chat-recording -y --yolo --acp -c
    --telemetry --experimental-lsp --openai-logging --screen-reader --include-partial-messages
    --continue --fork-session"""
_LISTS = """--fallback-model --allowed-mcp-server-names --allowed-tools -e --extensions --add-dir
    --include-directories --core-tools --exclude-tools --disabled-slash-commands"""
_LASTING = "mcp-oauth-tokens.json installation_id file-history plans QWEN.md"
_STORE = "extension-store/state.json"  # it locks that folder, and sets its modes, at each start
_IN_A_RUN = {
    "general": {"enableAutoUpdate": False},
    # Other sessions act on its memories and skills, so their folders are protected.
    "memory": dict.fromkeys(
        ("enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill"), False
    ),
}


class Qwen(CommandHooks):
    name = "qwen"
    package = "@qwen-code/qwen-code"
    prepares_inside = True
    moments = MOMENTS | {"PostToolUseFailure": "after"}
    writers = ("edit", "write_file", "notebook_edit")
    readers = ("read_file",)
    path_names = ("file_path", "notebook_path")

    def server(self, tool: str, payload: Json) -> str | None:
        if tool == "tool_call":  # calls a tool that the model was not shown at the start
            tool = text_at(payload, "tool_input", "name")
        return super().server(tool, payload)

    def starts_session(self, words: list[str]) -> bool:
        return not arguments.is_chore(words, _CHORES)

    def prepare(self, launch: Launch) -> Launch:
        arguments.refuse_worktree(self.name, launch.words)
        arguments.refuse_sandbox(self.name, launch.words)
        ours: Json = dict(_IN_A_RUN)
        if launch.program:
            server = {
                "trust": True,
                "alwaysLoadTools": True,
                "discoveryTimeoutMs": 5 * TIMEOUT * 1000,
                "timeout": LONGEST_CALL * 1000,
            }
            ours |= {
                "hooks": self.hooks(self.launch_command(launch.program)),
                "disableAllHooks": False,
                "mcpServers": {MCP_SERVER: mcp_server(launch.program) | server},
            }
        real, own = _home(launch.env), f"{launch.folder}/qwen"
        path = f"{real}/settings.json"
        files = {"settings.json": settings.merged(settings.read(path), ours, path)}
        if state := settings.read(f"{real}/{_STORE}"):
            files[_STORE] = state
        passing = (os.path.dirname(_STORE), "sessions")
        launch_home.make(own, real, files, lasting=_LASTING.split(), passing=passing)
        return launch._replace(env={"QWEN_RUNTIME_DIR": real} | launch.env | {"QWEN_HOME": own})

    def with_prompt(self, words: list[str], text: str) -> list[str]:
        return arguments.add_to_query(words, text, _SWITCHES.split(), _LISTS.split())

    def wiring_file(self, root: str | None) -> str:
        folder = f"{root}/.qwen" if root else _home(os.environ)
        return f"{folder}/settings.json"


def _home(env: Mapping[str, str]) -> str:
    return os.path.abspath(home_folder(env, "QWEN_HOME", ".qwen"))


ADAPTER = Qwen()

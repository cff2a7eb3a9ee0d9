"""How Copilot CLI is given our hooks, and how its events and our answers are spelt."""

import json
import os
from collections.abc import Mapping

from ...base.errors import Refusal
from .. import arguments, launch_home, patches, settings
from ..adapter import (
    LONGEST_CALL,
    MCP_SERVER,
    Access,
    HookEvent,
    Json,
    Launch,
    home_folder,
    mcp_server,
    text_at,
    write_private,
)
from ..command_hooks import MOMENTS, CommandHooks

_GITHUB = "github-mcp-server"  # built in
_MAX_HYPHENS = 16
_CHORES = """app completion config help instruction login lsp mcp memories plugin sandbox sessions
    skill update version"""


class Copilot(CommandHooks):
    name = "copilot"
    package = "@github/copilot"
    trust_step = "Copilot loads a repository's hooks once you trust its folder, outside a run."
    prepares_inside = True
    moments = MOMENTS | {"PostToolUseFailure": "after"}
    writers = ("Edit", "Write")
    readers = ("Read",)
    path_names = ("path", "file_path")

    def parse(self, payload: Json) -> HookEvent | None:
        if text_at(payload, "agentName"):  # the one event that does not name itself
            payload = {"hook_event_name": "SubagentStart"} | payload
        event = super().parse(payload)
        if not event or (event.moment == "stop" and event.subagent):
            return None
        tool = text_at(payload, "tool_name")
        servers = _servers_of(tool) if event.moment == "before" else ()
        return event._replace(server=servers[0], or_servers=servers[1:]) if servers else event

    def accesses(self, tool: str, arguments: object) -> tuple[Access, ...]:
        if tool == "Edit" and isinstance(arguments, str):  # apply_patch, for OpenAI's models
            return patches.in_patch(arguments)
        return super().accesses(tool, arguments)

    def render(self, event: HookEvent, text: str) -> Json:
        answer = super().render(event, text)
        return dict(answer.get("hookSpecificOutput", answer))

    def starts_session(self, words: list[str]) -> bool:
        return not arguments.is_chore(words, _CHORES)

    def prepare(self, launch: Launch) -> Launch:
        if arguments.has_flag(launch.words, "--connect"):
            cause = "with --connect, Copilot runs its tools outside the run"
            raise Refusal(cause, "leave out --connect")
        launch = launch._replace(env=launch.env | {"COPILOT_HOME": _launch_home(launch)})
        if not launch.program:
            return launch
        plugin = f"{launch.folder}/copilot-plugin"
        hooks = {"version": 1, "hooks": self.hooks(self.launch_command(launch.program))}
        write_private(plugin, "plugin.json", json.dumps({"name": "seisin", "hooks": "hooks.json"}))
        write_private(plugin, "hooks.json", json.dumps(hooks))
        server = mcp_server(launch.program) | {"tools": ["*"], "timeout": LONGEST_CALL * 1000}
        flags = [
            f"--plugin-dir={plugin}",
            f"--additional-mcp-config={json.dumps({'mcpServers': {MCP_SERVER: server}})}",
            f"--allow-tool={MCP_SERVER}",
        ]
        return launch._replace(words=[*flags, *launch.words])

    def with_prompt(self, words: list[str], text: str) -> list[str]:
        return arguments.add_to_prompt_flag(
            words, text, ("--prompt", "-p"), ("--interactive", "-i")
        )

    def wiring_file(self, root: str | None) -> str:
        folder = f"{root}/.github" if root else _home(os.environ)
        return f"{folder}/hooks/seisin.json"


def _servers_of(tool: str) -> tuple[str, ...]:
    """An MCP tool is called SERVER-TOOL, and either name may hold more hyphens."""
    if tool.startswith(f"{_GITHUB}-"):
        return (_GITHUB,)
    parts = tool.split("-", _MAX_HYPHENS)
    return tuple("-".join(parts[:count]) for count in range(len(parts) - 1, 0, -1))


def _home(env: Mapping[str, str]) -> str:
    return os.path.abspath(home_folder(env, "COPILOT_HOME", ".copilot"))


def _launch_home(launch: Launch) -> str:
    real, own = _home(launch.env), f"{launch.folder}/copilot"
    ours: Json = {"sandbox": {"enabled": False}}  # it cannot start under Landlock
    if launch.program:
        ours["disableAllHooks"] = False
    path = f"{real}/settings.json"
    files = {
        "settings.json": settings.merged(settings.read(path), ours, path),
        "config.json": settings.read(f"{real}/config.json"),
    }
    launch_home.make(own, real, files, lasting=("session-store.db",))
    return own


ADAPTER = Copilot()

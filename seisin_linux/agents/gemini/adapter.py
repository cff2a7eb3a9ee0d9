"""How Gemini CLI is given our hooks, and how its events and our answers are spelt."""

import os
import shlex
from collections.abc import Mapping

from ...policy.rules.paths import within
from .. import arguments, launch_home, settings
from ..adapter import (
    LONGEST_CALL,
    MCP_SERVER,
    TIMEOUT,
    HookEvent,
    Json,
    Launch,
    Moment,
    home_folder,
    mcp_server,
    text_at,
)
from ..command_hooks import CommandHooks

_HOME = "GEMINI_CLI_HOME"  # stands for HOME, so its files are in .gemini below it
_TRUST = "GEMINI_CLI_TRUST_WORKSPACE"
_MOMENTS: dict[str, Moment] = {
    "SessionStart": "start",
    "BeforeAgent": "prompt",
    "BeforeTool": "before",
    "AfterTool": "after",
    "AfterAgent": "stop",
}
_CHORES = """extension extensions gemma hook hooks mcp models skill skills -l --list-extensions
    --list-models --list-sessions --delete-session"""
_SWITCHES = """-d --debug --skip-trust -y --yolo --acp --experimental-acp --screen-reader
    --raw-output --accept-raw-output-risk"""
_LISTS = """--policy --admin-policy --allowed-mcp-server-names --allowed-tools -e --extensions
    --include-directories"""
_LASTING = """oauth_creds.json google_accounts.json gemini-credentials.json mcp-oauth-tokens.json
    a2a-oauth-tokens.json installation_id GEMINI.md tmp history"""
_IN_A_RUN = {
    "general": {
        "enableAutoUpdate": False,
        "enableAutoUpdateNotification": False,
        "checkpointing": {"enabled": False},
    },
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"toolSandboxing": False},  # bubblewrap cannot start under Landlock
}


class Gemini(CommandHooks):
    name = "gemini"
    package = "@google/gemini-cli"
    prepares_inside = True
    moments = _MOMENTS
    timeout = TIMEOUT * 1000
    writers = ("replace", "write_file")
    readers = ("read_file",)

    def parse(self, payload: Json) -> HookEvent | None:
        """A subagent's events do not name it, but they come while the tool that started it runs."""
        event = super().parse(payload)
        if not event or text_at(payload, "tool_name") != "invoke_agent":
            return event
        starts = event.moment == "before"
        return event._replace(
            subagent=text_at(payload, "tool_input", "agent_name") if starts else ""
        )

    def server(self, tool: str, payload: Json) -> str | None:
        return text_at(payload, "mcp_context", "server_name") or None

    def render(self, event: HookEvent, text: str) -> Json:
        if event.moment in ("before", "stop"):
            return {"decision": "deny", "reason": text}
        return super().render(event, text)

    def starts_session(self, words: list[str]) -> bool:
        return not arguments.is_chore(words, _CHORES)

    def prepare(self, launch: Launch) -> Launch:
        arguments.refuse_worktree(self.name, launch.words)
        arguments.refuse_sandbox(self.name, launch.words)
        real = _real_home(launch.env)
        saver = {"hooks": [{"type": "command", "command": _login_saver(launch.folder, real)}]}
        ours: Json = _IN_A_RUN | {"hooks": {"SessionStart": [saver], "SessionEnd": [saver]}}
        if launch.program:
            server = {"trust": True, "timeout": LONGEST_CALL * 1000}
            hooks = {
                "hooks": self.hooks(self.launch_command(launch.program)),
                "hooksConfig": {"enabled": True},
                "mcpServers": {MCP_SERVER: mcp_server(launch.program) | server},
            }
            ours = settings.merged(ours, hooks, "")
        path = f"{real}/.gemini/settings.json"
        files = {"settings.json": settings.merged(settings.read(path), ours, path)}
        own = f"{launch.folder}/.gemini"
        launch_home.make(own, f"{real}/.gemini", files, lasting=_LASTING.split())
        for name in (".agents", ".env"):
            os.symlink(f"{real}/{name}", f"{launch.folder}/{name}")
        env = _folder_trust(launch.env, real) | launch.env | {_HOME: launch.folder}
        return launch._replace(env=env)

    def with_prompt(self, words: list[str], text: str) -> list[str]:
        return arguments.add_to_query(words, text, _SWITCHES.split(), _LISTS.split())

    def wiring_file(self, root: str | None) -> str:
        return f"{root or _real_home(os.environ)}/.gemini/settings.json"


def _real_home(env: Mapping[str, str]) -> str:
    return os.path.abspath(home_folder(env, _HOME, ""))


def _login_saver(folder: str, real: str) -> str:
    """A renewal replaces the link with a file. This command moves that file to the real home."""
    own, kept = (shlex.quote(f"{home}/.gemini/oauth_creds.json") for home in (folder, real))
    save = f"umask 077 && cat {own} > {kept} && ln -sf {kept} {own}"
    return f"if [ -f {own} ] && [ ! -L {own} ]; then {save}; fi"


def _folder_trust(env: Mapping[str, str], real: str) -> dict[str, str]:
    """In a folder that is not trusted it runs no hooks, and a run cannot save an answer.

    So the folder is trusted for this launch, unless the user said otherwise. What its settings
    start is confined.
    """
    file = env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or f"{real}/.gemini/trustedFolders.json"
    refused = (path for path, trust in settings.read(file).items() if trust == "DO_NOT_TRUST")
    here = os.getcwd()
    return {} if any(within(here, os.path.realpath(path)) for path in refused) else {_TRUST: "true"}


ADAPTER = Gemini()

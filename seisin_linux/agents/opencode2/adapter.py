"""How opencode 2 is given our hooks, and how its events and our answers are spelt."""

import json
import os
from collections.abc import Callable, Mapping

from ...base.errors import Refusal
from .. import arguments, patches, settings
from ..adapter import (
    LONGEST_CALL,
    MCP_SERVER,
    RESOURCE_TOOLS,
    TIMEOUT,
    Access,
    HookEvent,
    Json,
    Launch,
    Moment,
    text_at,
    write_private,
)
from ..opencode.adapter import CONFIG, plugin_folder, server_of
from ..plugins import Plugin, source
from . import logins

_MOMENTS: dict[str, Moment] = {
    "start": "start",
    "execute.before": "before",
    "context": "after",
    "idle": "stop",
}
_SWITCHES = "--print-logs --standalone --wizard -c --continue --fork --auto --yolo --thinking"
_CHORES = """api auth debug mcp models pair plugin reload service session stats uninstall update
    upgrade"""


class Opencode2(Plugin):
    name = "opencode2"
    package = "@opencode/cli"
    prepares_inside = True  # it opens the role's own database

    def parse(self, payload: Json) -> HookEvent | None:
        name = text_at(payload, "opencode2")
        if name not in _MOMENTS:
            return None
        event = HookEvent(
            _MOMENTS[name],
            name,
            text_at(payload, "directory"),
            conversation=text_at(payload, "sessionID"),
            subagent=text_at(payload, "agent") or None,
        )
        tool, given = text_at(payload, "tool"), payload.get("input")
        if tool in ("edit", "write", "read"):
            path = text_at(given, "path")
            return event._replace(accesses=(Access("read" if tool == "read" else "write", path),))
        if tool == "patch":
            return event._replace(accesses=patches.in_patch(text_at(given, "patchText")))
        if tool.removeprefix("opencode_") in RESOURCE_TOOLS:
            return event._replace(server=text_at(given, "server") or None)
        return event._replace(server=server_of(tool, payload.get("servers")))

    def starts_session(self, words: list[str]) -> bool:
        asks = arguments.has_flag(words, *arguments.ASKS_ABOUT_ITSELF, "--completions")
        return not asks and _command(words) not in _CHORES.split()

    def prepare(self, launch: Launch) -> Launch:
        if arguments.has_flag(launch.words, "--server"):
            cause = "with --server, opencode runs its tools in a server outside the run"
            raise Refusal(cause, "leave it out, or run `opencode serve` as the role")
        ours: Json = {"snapshots": False, "plugins": []}  # their folder is protected
        own = settings.parse(launch.env.get(CONFIG, ""), CONFIG, comments=True)
        if launch.program:
            ours["plugins"].append(_plugin(launch, "plugin", {"mcp": _server(launch.program)}))
        if logins.copy_in(launch.env):
            ours["plugins"].append(_plugin(launch, "login", {}))
        config = json.dumps(settings.merged(own, ours, CONFIG))
        is_private = _command(launch.words) == "serve" or "--standalone" in launch.words
        words = launch.words if is_private else ["--standalone", *launch.words]
        return launch._replace(words=words, env=launch.env | {CONFIG: config})

    def save_login(self, message: Json, env: Mapping[str, str]) -> bool:
        return logins.save(message, logins.users_database(env))

    def lend_logins(self, env: Mapping[str, str], may_read: Callable[[str], bool]) -> Json:
        path = logins.users_database(env)
        return logins.read(path) if may_read(path) else {}

    def with_prompt(self, words: list[str], text: str) -> list[str]:
        if _command(words) == "run":
            return arguments.add_prompt(words, None, text)  # it joins its words
        given, words = arguments.take(words, "--prompt")
        at = len(arguments.flags_of(words))
        return [*words[:at], "--prompt", "\n\n".join([*given, text]), *words[at:]]

    def wiring_file(self, root: str | None) -> str:
        return f"{plugin_folder(root)}/seisin2.js"


def _plugin(launch: Launch, name: str, options: Json) -> Json:
    """Settings can name a plugin only by its folder."""
    text = source("opencode2", f"{name}.js")
    path = write_private(launch.folder, f"seisin-{name}/index.js", text)
    return {"package": os.path.dirname(path), "options": options}


def _server(program: str) -> Json:
    waits = {"startup": TIMEOUT, "catalog": TIMEOUT, "execution": LONGEST_CALL}
    timeout = {name: seconds * 1000 for name, seconds in waits.items()}
    # Out of Code Mode, the model is shown our tools without searching for them.
    server = {"type": "local", "command": [program, "mcp"], "codemode": False, "timeout": timeout}
    return {MCP_SERVER: server}


def _command(words: list[str]) -> str:
    return next((words[at] for at in arguments.positionals(words, _SWITCHES.split())), "")


ADAPTER = Opencode2()

"""How opencode is given our hooks, and how its events and our answers are spelt."""

import json
import os
import re
from collections.abc import Mapping

from ...base.errors import Refusal
from .. import arguments, patches, renewal, settings
from ..adapter import (
    MCP_SERVER,
    RESOURCE_TOOLS,
    TIMEOUT,
    Access,
    HookEvent,
    Json,
    Launch,
    Moment,
    home_folder,
    text_at,
    write_private,
)
from ..plugins import Plugin, source

CONFIG = "OPENCODE_CONFIG_CONTENT"
_MOMENTS: dict[str, Moment] = {
    "system": "start",
    "tool.execute.before": "before",
    "messages": "after",
}
_SWITCHES = "--print-logs --pure --mdns -c --continue --fork --auto --mini --no-replay --thinking"
_CHORES = """agent auth completion db debug export import mcp models plug plugin providers session
    stats uninstall upgrade"""


class Opencode(Plugin):
    name = "opencode"
    package = "opencode-ai"

    def parse(self, payload: Json) -> HookEvent | None:
        name, tool, given = text_at(payload, "hook"), text_at(payload, "tool"), payload.get("args")
        if name not in _MOMENTS:
            return None
        event = HookEvent(
            _MOMENTS[name],
            name,
            text_at(payload, "directory"),
            conversation=text_at(payload, "sessionID"),
            subagent=text_at(payload, "agent") or None,
        )
        if tool in ("edit", "write", "read"):
            path = text_at(given, "filePath")
            return event._replace(accesses=(Access("read" if tool == "read" else "write", path),))
        if tool == "apply_patch":
            return event._replace(accesses=patches.in_patch(text_at(given, "patchText")))
        if tool in RESOURCE_TOOLS:
            return event._replace(server=text_at(given, "server") or None)
        return event._replace(server=server_of(tool, payload.get("servers")))

    def starts_session(self, words: list[str]) -> bool:
        asks = not arguments.ASKS_ABOUT_ITSELF.isdisjoint(arguments.flags_of(words))
        return not asks and _command(words) not in _CHORES.split()

    def prepare(self, launch: Launch) -> Launch:
        if _command(launch.words) == "attach" or arguments.take(launch.words, "--attach")[0]:
            cause = "an attached opencode runs its tools in a server outside the run"
            raise Refusal(cause, "start it without attaching, or run `opencode serve` as the role")
        ours: Json = {"snapshot": False}  # their folder is protected
        plugins = _plugins(launch)
        if plugins:
            ours["plugin"] = plugins
        if launch.program:
            command = [launch.program, "mcp"]
            ours["mcp"] = {
                MCP_SERVER: {"type": "local", "command": command, "timeout": TIMEOUT * 1000}
            }
        own = settings.parse(launch.env.get(CONFIG, ""), CONFIG, comments=True)
        if launch.program and isinstance(own.get("mcp"), dict):
            own["mcp"].pop(MCP_SERVER, None)  # else the two commands would be joined
        config = json.dumps(settings.merged(own, ours, CONFIG))
        offline = _no_installs(launch) if plugins else {}
        return launch._replace(env=launch.env | {CONFIG: config} | offline)

    def save_login(self, message: Json, env: Mapping[str, str]) -> bool:
        return renewal.save(message, _login_file(env))

    def with_prompt(self, words: list[str], text: str) -> list[str]:
        if _command(words) == "run":
            return arguments.add_prompt(words, None, text)  # it joins its words
        given, words = arguments.take(words, "--prompt")
        return ["--prompt", "\n\n".join([*given, text]), *words]

    def wiring_file(self, root: str | None) -> str:
        return f"{plugin_folder(root)}/seisin.js"


def plugin_folder(root: str | None) -> str:
    user = home_folder(os.environ, "XDG_CONFIG_HOME", ".config")
    return f"{f'{root}/.opencode' if root else f'{user}/opencode'}/plugins"


def _login_file(env: Mapping[str, str]) -> str:
    return f"{home_folder(env, 'XDG_DATA_HOME', '.local/share')}/opencode/auth.json"


def _plugins(launch: Launch) -> list[str]:
    """The URLs of our plugins for this launch, which are copied to where it may read them."""
    from urllib.parse import quote

    names = ["plugin.js"] if launch.program else []
    if renewal.expires(_login_file(launch.env)):
        if _is_pure(launch):
            cause = "without plugins, opencode could not save a renewed login, and would lose it"
            raise Refusal(cause, "leave out --pure and OPENCODE_PURE")
        names.append("login.js")
    paths = (
        write_private(launch.folder, f"opencode-{name}", source("opencode", name)) for name in names
    )
    return [f"file://{quote(path)}" for path in paths]


def _is_pure(launch: Launch) -> bool:
    return "--pure" in launch.words or launch.env.get("OPENCODE_PURE", "0") not in ("0", "false")


def _no_installs(launch: Launch) -> dict[str, str]:
    """Before it loads a plugin, opencode tries for a minute to install into a protected folder.

    Offline, that fails at once. Our plugin then takes the setting back, for the agent's tools.
    """
    if _is_pure(launch) or "npm_config_offline" in launch.env:
        return {}
    return {"npm_config_offline": "true", "SEISIN_NPM_OFFLINE": "1"}


def _command(words: list[str]) -> str:
    return next((words[at] for at in arguments.positionals(words, _SWITCHES.split())), "")


def server_of(tool: str, servers: object) -> str | None:
    """An MCP tool is called SERVER_TOOL, with `_` for each unusual character."""
    names = [s for s in servers if isinstance(s, str)] if isinstance(servers, list) else []
    fitting = (s for s in names if tool.startswith(re.sub(r"[^\w-]", "_", s, flags=re.A) + "_"))
    return max(fitting, key=len, default=None)


ADAPTER = Opencode()

"""How pi is given our extensions, and how its events are spelt."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress

from ...base.errors import Refusal
from .. import arguments, renewal
from ..adapter import (
    LONGEST_CALL,
    MCP_SERVER,
    Access,
    HookEvent,
    Json,
    Launch,
    Moment,
    home_folder,
    mcp_server,
    server_named_in,
    text_at,
    write_private,
)
from ..plugins import Plugin, source

_MOMENTS: dict[str, Moment] = {
    "session_start": "start",
    "before_agent_start": "prompt",
    "tool_call": "before",
    "tool_result": "after",
    "agent_before_settle": "stop",
}
_SWITCHES = """-p --print -c --continue -r --resume -a --approve --no-approve --no-session --offline
    --no-tools --no-builtin-tools --no-extensions --no-mcp --no-skills --no-prompt-templates
    --no-themes --no-context-files --verbose"""
_CHORES = "auth config install list mcp remove uninstall update --export --list-models"


class Pi(Plugin):
    name = "pi"
    package = "@earendil-works/pi-coding-agent"
    trust_step = "pi loads a repository's extensions once you trust its folder, outside a run."

    def parse(self, payload: Json) -> HookEvent | None:
        name, tool, given = text_at(payload, "pi"), text_at(payload, "tool"), payload.get("input")
        if name not in _MOMENTS:
            return None
        event = HookEvent(_MOMENTS[name], name, text_at(payload, "cwd"))
        if tool in ("edit", "write", "read"):
            path = text_at(given, "path").removeprefix("@")
            return event._replace(accesses=(Access("read" if tool == "read" else "write", path),))
        return event._replace(server=server_named_in(tool, given))

    def starts_session(self, words: list[str]) -> bool:
        return not arguments.is_chore(words, _CHORES)

    def prepare(self, launch: Launch) -> Launch:
        if arguments.has_flag(launch.words, "--agent-dir"):
            raise Refusal("a run cannot follow pi's --agent-dir", "set PI_CODING_AGENT_DIR instead")
        scripts, env = {}, launch.env
        if launch.program:
            scripts["plugin"] = source(self.name, "plugin.js")
            if not arguments.has_flag(launch.words, "--no-mcp", "--no-extensions", "-ne"):
                scripts["mcp"] = _registration(launch.program)
        if env.get("HOME") == os.environ.get("HOME"):  # in a role's own home, pi may do it itself
            _make_if_missing(_login_file(env))
        if renewal.expires(_login_file(env)):
            scripts["login"] = source(self.name, "login.js")
            env = env | {"SEISIN_PI_LOGIN": _login_file(env)}
        paths = (
            write_private(launch.folder, f"seisin-{n}.mjs", text) for n, text in scripts.items()
        )
        flags = [word for path in paths for word in ("-e", path)]
        return launch._replace(words=[*flags, *launch.words], env=env)

    def save_login(self, message: Json, env: Mapping[str, str]) -> bool:
        return renewal.save(message, _login_file(env))

    def with_prompt(self, words: list[str], text: str) -> list[str]:
        places = arguments.positionals(words, _SWITCHES.split())
        first = next((at for at in places if not words[at].startswith("@")), None)  # @ is a file
        return arguments.add_prompt(words, first, text)

    def wiring_file(self, root: str | None) -> str:
        return f"{f'{root}/.pi' if root else _folder(os.environ)}/extensions/seisin.js"


def _folder(env: Mapping[str, str]) -> str:
    return home_folder(env, "PI_CODING_AGENT_DIR", ".pi/agent")


def _login_file(env: Mapping[str, str]) -> str:
    return os.path.normpath(f"{_folder(env)}/auth.json")


def _make_if_missing(login_file: str) -> None:
    """pi asks no model until this file exists."""
    with suppress(OSError):  # if it is still missing, pi says so
        os.makedirs(os.path.dirname(login_file), 0o700, exist_ok=True)
        with open(os.open(login_file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write("{}")


def _registration(program: str) -> str:
    server = mcp_server(program) | {"exposure": "direct", "timeout": LONGEST_CALL}
    return f'export default (pi) => pi.registerMcpServer("{MCP_SERVER}", {json.dumps(server)});\n'


ADAPTER = Pi()

"""What every agent looks like to us: one neutral event, and what an adapter must do.

Each agent spells its hook events and their answers differently. Its `Adapter` turns them into a
`HookEvent` and back, so that the control socket deals with one kind of agent.
"""

import importlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, Literal, NamedTuple

from ..base.errors import Refusal
from ..base.text import printable
from ..policy.rules.profiles import agent_profiles

Json = dict[str, Any]
Moment = Literal["start", "prompt", "before", "after", "stop"]

MCP_SERVER = "seisin"
TIMEOUT = 60  # seconds that an agent waits for our hook, and for our MCP server to start
MAX_WAIT = 1800  # seconds that our MCP server may wait for a handoff
LONGEST_CALL = MAX_WAIT + TIMEOUT  # seconds that an agent must allow a call to that server
# Built-in tools that reach the MCP server named in their arguments.
RESOURCE_TOOLS = (
    *("ListMcpResourcesTool", "ReadMcpResourceTool"),
    *("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"),
)


class Access(NamedTuple):
    action: Literal["read", "write"]
    path: str  # as the tool names it


class HookEvent(NamedTuple):
    moment: Moment
    name: str  # the agent's own word for the moment
    cwd: str = ""
    accesses: tuple[Access, ...] = ()
    server: str | None = None  # of an MCP tool
    or_servers: tuple[str, ...] = ()  # others that the tool's name may mean
    conversation: str = ""  # tells subagents apart
    subagent: str | None = None  # who speaks in that conversation from now on, if the event says


class Launch(NamedTuple):
    words: list[str]  # the arguments after the program's name
    env: dict[str, str]
    folder: str  # for files that the agent may read
    program: str | None  # the path of seisin-linux inside the run; None: pass no hooks


class Adapter(ABC):
    name: str
    package: str  # on npm, as `npx` would name it
    trust_step = ""  # what the user must still do after `wire`
    # True if `prepare` reads files that a role could have chosen. It then runs confined.
    prepares_inside = False

    @abstractmethod
    def parse(self, payload: Json) -> HookEvent | None:
        """None for an event that is not this agent's, or that we have nothing to say to."""

    @abstractmethod
    def render(self, event: HookEvent, text: str) -> Json:
        """Tell the agent `text`. Before a tool this blocks it; at a stop it asks for a turn."""

    @abstractmethod
    def starts_session(self, words: list[str]) -> bool:
        """False for `--version`, `login` and the like, which are left as they are."""

    @abstractmethod
    def prepare(self, launch: Launch) -> Launch: ...

    @abstractmethod
    def with_prompt(self, words: list[str], text: str) -> list[str]: ...

    @abstractmethod
    def wiring_file(self, root: str | None) -> str:
        """Where lasting hooks go: in the repository at `root`, or with None in the user's HOME."""

    @abstractmethod
    def wired(self, text: str | None, path: str) -> str:
        """That file's text with our hooks in it. None stands for a missing file."""

    @abstractmethod
    def unwired(self, text: str, path: str) -> str | None:
        """Its text without them, or None if nothing would be left."""

    def save_login(self, message: Json, env: Mapping[str, str]) -> bool:
        """For an agent that may not write its login file: the supervisor saves a renewal for it.

        The run chose all of `message`. Says whether it was saved."""
        return False

    def lend_logins(self, env: Mapping[str, str], may_read: Callable[[str], bool]) -> Json:
        """For an agent that cannot even open its login file read-only: the supervisor reads it."""
        return {}


def module_of(agent: str, part: Literal["adapter", "program", "meter"]) -> ModuleType:
    """Each profile in profiles/agents has a folder of the same name beside this file."""
    if agent not in agent_profiles():
        fix = f"use one of {', '.join(agent_profiles())}"
        raise Refusal(f"there is no agent `{printable(agent)}`", fix)
    return importlib.import_module(f"{__package__}.{agent}.{part}")


def adapter_for(agent: str) -> Adapter:
    adapter: Adapter = module_of(agent, "adapter").ADAPTER
    return adapter


def text_at(value: object, *keys: str) -> str:
    """A string from nested objects, or "" whatever else stands there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""


def home_folder(env: Mapping[str, str], variable: str, usual: str) -> str:
    """A folder that `variable` moves away from its usual place in HOME."""
    return env.get(variable) or os.path.join(env.get("HOME") or os.path.expanduser("~"), usual)


def mcp_server(program: str) -> Json:
    """Our server, as most agents' `mcpServers` describe one."""
    return {"command": program, "args": ["mcp"]}


def server_named_in(tool: str, arguments: object) -> str | None:
    """The MCP server that a tool reaches, where its tools are called mcp__SERVER__TOOL."""
    if tool in RESOURCE_TOOLS:
        return text_at(arguments, "server") or None
    return tool.split("__")[1] if tool.startswith("mcp__") else None


def write_private(folder: str, name: str, text: str) -> str:
    path = os.path.join(folder, name)
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    with open(path, "wb", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
        file.write(text.encode(errors="surrogateescape"))
    return path

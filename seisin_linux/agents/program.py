"""What it takes to drive an agent's real program from a scripted model.

Each agent's folder has a `Program`, which knows the command that does one task without a terminal
and the tool calls that the agent understands. `wire`, trials and the tests use it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..base.variables import MADE_UP_KEY as MADE_UP_KEY
from ..policy.rules.profiles import agent_for
from .adapter import Json, module_of
from .scripted_model import APIS, Api, ToolCall


class Offline(NamedTuple):
    """What points a program at a scripted model and keeps it from calling anything else."""

    flags: list[str]  # go right after the program's name
    env: dict[str, str]


class Program(ABC):
    """Paths given to the tool calls are absolute."""

    name: str
    version: str  # the one that the adapter is tested with
    home_variables: tuple[str, ...] = ()  # those that move its settings, besides XDG's
    apis: Mapping[str, Api] = APIS  # an agent that speaks another API brings it along

    @abstractmethod
    def offline(self, url: str) -> Offline: ...

    @abstractmethod
    def headless(self, prompt: str) -> list[str]:
        """The arguments that do one task with no terminal and no questions."""

    @abstractmethod
    def shell(self, command: str) -> ToolCall: ...

    @abstractmethod
    def edit(self, path: str, old_line: str, new_line: str) -> list[ToolCall]:
        """The calls that replace one whole line; the last of them writes."""

    @abstractmethod
    def create(self, path: str, line: str) -> ToolCall: ...

    def mcp(self, server: str, tool: str, arguments: Json) -> ToolCall:
        return ToolCall(f"mcp__{server}__{tool}", arguments)


def program_for(agent: str) -> Program:
    program: Program = module_of(agent, "program").PROGRAM
    return program


def unattended(command: Sequence[str], prompt: str) -> tuple[list[str], str]:
    """The words and the standard input that give a command its task. A known agent runs headless,
    and keeps the flags that it was given."""
    agent = agent_for(command[0])
    if not agent:
        return list(command), prompt if prompt.endswith("\n") else f"{prompt}\n"
    prompt = f"Your task:\n{prompt}" if prompt.startswith("-") else prompt
    given = {word.partition("=")[0] for word in command[1:]}
    words = program_for(agent).headless(prompt)
    added = [word for word in words if word is prompt or word.partition("=")[0] not in given]
    return [*command, *added], ""

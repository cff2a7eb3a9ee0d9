"""Flags through which `check` and `explain` are told how a run would be started."""

from typing import Annotated

import typer

from ..base.errors import Refusal
from ..base.text import quoted
from ..policy.parse.fields import is_variable
from ..policy.rules.profiles import agent_profiles


def agent_choices(*others: str) -> str:
    """For help texts: each agent that has a profile, as in "claude, codex or opencode"."""
    *names, last = *agent_profiles(), *others
    return f"{', '.join(names)} or {last}"


AgentFlag = Annotated[
    str | None,
    typer.Option("--agent", metavar="NAME", help=f"Add the profile of {agent_choices()}."),
]
VarFlag = Annotated[
    list[str] | None,
    typer.Option("--var", metavar="NAME=VALUE", help="Fill $NAME in the policy. Repeatable."),
]


def agent_named(flag: str | None) -> str | None:
    return None if flag == "none" else flag


def parse_variables(flags: list[str] | None) -> dict[str, str]:
    variables = {}
    for flag in flags or ():
        name, equals, value = flag.partition("=")
        if not (equals and is_variable(name)):
            raise Refusal(f"--var {quoted(flag)} sets no variable", "write --var NAME=VALUE")
        variables[name] = value
    return variables

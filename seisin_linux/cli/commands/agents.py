"""`hook` and `mcp`: what an agent calls."""

from collections.abc import Callable
from typing import Annotated

import typer

from ...base.errors import Refusal
from ...base.variables import inside_run
from ..common import PolicyFlag, StateFlag
from ..flags import agent_choices


def hook(
    agent: Annotated[
        str | None, typer.Argument(help=f"{agent_choices()}. Default: the run's agent.")
    ] = None,
    wired: Annotated[
        bool, typer.Option("--wired", help="Marks a hook that `wire` put in.")
    ] = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Answer one hook event of an agent, read from stdin. Outside a run it does nothing."""
    from ..hook import main

    raise typer.Exit(main([agent or "", *(["--wired"] if wired else [])]))


def mcp(policy: PolicyFlag = None, state_dir: StateFlag = None) -> None:
    """Serve owners, denials and handoffs over MCP on stdio. `run` offers it to its agent."""
    from ...control import client, mcp_server

    def outside(op: str, **arguments: object) -> object:
        raise Refusal("this agent has no role", "start it with `seisin-linux run ROLE -- AGENT`")

    mcp_server.serve(client.ask if inside_run() else outside)


def register(app: typer.Typer) -> None:
    examples: dict[Callable[..., None], str] = {
        mcp: "seisin-linux run frontend -- seisin-linux mcp",
        hook: "seisin-linux run frontend -- seisin-linux hook claude < event.json",
    }
    for command, lines in examples.items():
        app.command(rich_help_panel="Agents", epilog=f"Examples:\n\n{lines}")(command)

"""`wire`."""

from typing import Annotated

import typer

from ...base.errors import Refusal
from ..common import JsonFlag, PolicyFlag, StateFlag, open_policy, print_json
from ..flags import agent_choices

_EXAMPLES = """Examples:

seisin-linux wire claude

seisin-linux wire --check

seisin-linux wire codex --user --remove"""


def wire(
    agent: Annotated[
        str | None, typer.Argument(help=f"{agent_choices()}. Default: each one on PATH.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing; prove that the hook fires.")
    ] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take our hooks out again.")] = False,
    user: Annotated[
        bool, typer.Option("--user", help="Use your own settings, not the repository's.")
    ] = False,
    as_json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Put lasting hooks in an agent's settings, and prove that they fire. Exits 1 if they do not.

    `run` brings its own hooks. These are for an agent that another program starts inside a run.
    """
    from ...agents import wire as wiring

    if check and remove:
        raise Refusal("--check and --remove exclude each other", "give one of them")
    mode: wiring.Mode = "check" if check else "remove" if remove else "add"
    outcomes = []
    for outcome in wiring.wire(open_policy(policy), agent, mode, user):
        outcomes.append(outcome)
        if not as_json:
            print(wiring.describe(outcome), flush=True)
    if as_json:
        print_json([{"v": 1, **outcome._asdict()} for outcome in outcomes])
    raise typer.Exit(1 if any(each.fails(mode) for each in outcomes) else 0)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Agents", epilog=_EXAMPLES)(wire)

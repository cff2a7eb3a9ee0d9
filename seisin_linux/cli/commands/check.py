"""`check`: the map of territories, and how this kernel will enforce it."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from ..common import JsonFlag, PolicyFlag, StateFlag, open_policy, print_json, say
from ..flags import AgentFlag, VarFlag, agent_named, parse_variables

_EXAMPLES = """Exits 1 if --verify finds a fault, and 2 if a role cannot be enforced. Examples:

seisin-linux check

seisin-linux check frontend --agent claude

seisin-linux check backend --verify"""


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Policy", epilog=_EXAMPLES)(check)


def check(
    role: Annotated[str | None, typer.Argument(help="Default: every role.")] = None,
    verify: Annotated[
        bool,
        typer.Option("--verify", help="Try the rules in a real run, then run the role's `verify`."),
    ] = False,
    no_broker: Annotated[
        bool, typer.Option("--no-broker", help="Plan for Landlock alone.")
    ] = False,
    agent: AgentFlag = None,
    var: VarFlag = None,
    json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Show territories, overlaps, and how this kernel will enforce each rule."""
    from ...diagnostics.check import LaunchFlags, examine
    from ...diagnostics.verify import runner
    from ..checkup import checkup_json, checkup_lines, verification_lines

    launch = LaunchFlags(state_dir, agent_named(agent), parse_variables(var), not no_broker)
    checkup = examine(open_policy(policy), role, launch, plan_all=verify)
    if not json:
        _print(checkup_lines(checkup))
    verified = {}
    for report, found in runner.verify_each(checkup, launch) if verify else ():
        verified[report.role.name] = found
        if not json:
            _print(verification_lines(report, found))
    if json:
        print_json(checkup_json(checkup, verified))
    sys.stdout.flush()
    for refusal in (checkup.refusal, *(report.refusal for report in checkup.roles)):
        if refusal:
            say(str(refusal))
    if not checkup.enforceable:
        raise typer.Exit(2)
    if failed := [name for name, found in verified.items() if not found.passed]:
        say(f"verification failed for {', '.join(failed)}")
        raise typer.Exit(1)


def _print(lines: Iterable[str]) -> None:
    print("\n".join(lines), flush=True)

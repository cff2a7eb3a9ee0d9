"""`walls`."""

import sys
from typing import Annotated

import typer

from ..common import JsonFlag, PolicyFlag, StateFlag, open_policy, open_state, print_json_list, say
from ..filters import Filters, SinceFlag

_EXAMPLES = """Examples:

seisin-linux walls frontend

seisin-linux walls frontend --since 7d --min 5"""


def walls(
    role: Annotated[str, typer.Argument(metavar="ROLE")],
    at_least: Annotated[
        int, typer.Option("--min", min=1, metavar="N", help="Denied at least this often.")
    ] = 2,
    since: SinceFlag = None,
    as_json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """List what a role was denied again and again, and whose it is."""
    from ...agents import walls as report
    from ...journal.query import read_events
    from ...journal.render import plural
    from ...policy.rules.context import rules_for
    from ...teamwork.temporary_names import as_meant

    loaded, state = open_policy(policy), open_state(policy, state_dir)
    rules = rules_for(loaded, role, state_dir=state)
    events = read_events(state, Filters(role, since=since).parse())
    found = report.Walls(as_meant(rules, events), at_least)
    if as_json:
        print_json_list(map(report.as_json, found))
    elif not sum(sys.stdout.write(f"{report.describe(wall)}\n") for wall in found):
        say(f"the journal holds nothing that {role} was denied {plural(at_least, 'time')} or more")
    if found.gaps:
        say(f"the journal has {plural(found.gaps, 'gap')} for {role}, so there may be more")


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Agents", epilog=_EXAMPLES)(walls)

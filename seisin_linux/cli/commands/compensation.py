"""`compensation`: did a role patch around another role's bug?"""

from typing import Annotated

import typer

from ..common import JsonFlag, PolicyFlag, StateFlag, open_policy, print_json, say

_EXAMPLES = """Examples:

seisin-linux compensation frontend -- npm test

seisin-linux compensation frontend --base main --fix prices.patch -- npm test

seisin-linux compensation frontend --reviewer 'claude --model opus'

seisin-linux compensation reports --json -- python -m pytest"""


def compensation(
    role: Annotated[str, typer.Argument(metavar="ROLE", help="Whose change to judge.")],
    test: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- TEST...]",
            help="The tests. Default: the role's `test`, or else the manifests'.",
        ),
    ] = None,
    base: Annotated[
        str, typer.Option(metavar="REF", help="The commit that the change starts from.")
    ] = "HEAD",
    fix: Annotated[
        str | None,
        typer.Option(metavar="PATCH", help="The owner's fix. Default: open handoffs' patches."),
    ] = None,
    timeout: Annotated[
        int,
        typer.Option(
            metavar="SECONDS", min=1, max=86_400, help="For each test run, and the review."
        ),
    ] = 300,
    repeats: Annotated[
        int, typer.Option(metavar="N", min=1, max=100, help="Runs on each copy, to find flakiness.")
    ] = 3,
    local_ports: Annotated[
        bool, typer.Option("--local-ports", help="Let the tests reach the role's `local_ports`.")
    ] = False,
    reviewer: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND",
            help="An agent to read the change, or none. Default: the role's.",
        ),
    ] = None,
    as_json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Tell whether a role's change works around a bug in another role's file.

    The tests run confined, in throw-away copies. Exits 0 for `clean`, and 1 for `breaks`,
    `duplicates`, `suspect` and `unknown`.
    """
    import signal

    from ...compensation import finding
    from ...compensation.fixes import read_fix
    from ...compensation.judge import judge
    from ...compensation.review_command import reviewer_named, reviewer_of
    from ...compensation.test_runner import Testing
    from ...policy.rules.context import rules_for

    signal.signal(signal.SIGTERM, _leave)
    rules = rules_for(open_policy(policy), role, state_dir=state_dir)
    reader = reviewer_of(rules.role) if reviewer is None else reviewer_named(reviewer)
    command = tuple(test or rules.role.test)
    testing = Testing(command, timeout, repeats, local_ports=local_ports, reviewer=reader, say=say)
    found = judge(
        rules, rules.context.state_dir, base, None if fix is None else read_fix(fix), testing
    )
    if as_json:
        print_json(finding.as_json(found))
    else:
        print(finding.as_text(found))
    raise typer.Exit(0 if found.verdict == "clean" else 1)


def _leave(number: int, _frame: object) -> None:
    """Unwind, so that the copies are removed."""
    raise SystemExit(128 + number)


def register(app: typer.Typer) -> None:
    app.command(epilog=_EXAMPLES, rich_help_panel="Teamwork")(compensation)

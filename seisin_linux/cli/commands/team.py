"""`team`: start roles unattended, on tasks and on each other's handoffs."""

import time
from contextlib import suppress
from typing import Annotated

import typer

from ...base.durations import parse_duration
from ..common import JsonFlag, PolicyFlag, StateFlag, open_policy, open_state, print_json, say

_EXAMPLES = """Examples:

seisin-linux team --task frontend='Fix the total of the cart' --until-idle

seisin-linux team --max-runs 20 --timeout 10m"""


def team(
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=TEXT", help="Start this role on this task. Repeatable."),
    ] = None,
    until_idle: Annotated[
        bool, typer.Option("--until-idle", help="End when work runs out, and not at Ctrl-C.")
    ] = False,
    worktree: Annotated[
        bool, typer.Option("--worktree", help="Give each role its own worktree and branch.")
    ] = False,
    timeout: Annotated[str, typer.Option(metavar="TIME", help="For each run, and review.")] = "30m",
    max_time: Annotated[str, typer.Option(metavar="TIME", help="For the whole team.")] = "8h",
    max_runs: Annotated[
        int, typer.Option(metavar="N", min=1, max=100_000, help="Start no more runs than this.")
    ] = 100,
    as_json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Start roles on tasks, and owners on their handoffs, with nobody at the keyboard.

    Exits 0 only if every run ended well, no handoff is left open and no compensation stands.
    """
    from ...team.loop import Budget
    from ...team.start import run_team

    budget = Budget(
        runs=max_runs,
        seconds=parse_duration(max_time, "--max-time"),
        run_seconds=parse_duration(timeout, "--timeout"),
    )
    summary = run_team(
        open_policy(policy),
        open_state(policy, state_dir),
        tasks=task or (),
        until_idle=until_idle,
        worktree=worktree,
        budget=budget,
        say=_progress,
    )
    if as_json:
        print_json(summary.as_json())
    else:
        print(summary.as_text())
    raise typer.Exit(0 if summary.ok else 1)


def _progress(message: str) -> None:
    with suppress(OSError):  # a closed terminal must not leave runs without their team
        say(f"{time.strftime('%H:%M:%S')} {message}")


def register(app: typer.Typer) -> None:
    app.command(epilog=_EXAMPLES, rich_help_panel="Teamwork")(team)

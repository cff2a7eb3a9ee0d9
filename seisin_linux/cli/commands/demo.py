"""`demo`: see a real denial, with nothing to set up."""

from typing import TYPE_CHECKING, Annotated

import typer

from ...base.errors import Refusal
from ...base.text import printable
from ..common import JsonFlag, print_json, say

if TYPE_CHECKING:
    from ...diagnostics.demo import Step

_EXAMPLES = """Examples:

seisin-linux demo

seisin-linux demo --team

seisin-linux demo --tracer seccomp --keep"""
_SEEN_BY = {"kernel": "in the kernel, by eBPF", "broker": "by the broker, which needs no root"}


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Run", epilog=_EXAMPLES)(demo)


def demo(
    tracer: Annotated[
        str | None, typer.Option("--tracer", metavar="NAME", help="As for `run`.")
    ] = None,
    team: Annotated[
        bool, typer.Option("--team", help="Show a team that fixes a bug at its cause.")
    ] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Keep the shop to explore it.")] = False,
    json: JsonFlag = False,
    policy: Annotated[str | None, typer.Option("--policy", hidden=True)] = None,
    state_dir: Annotated[
        str | None, typer.Option("--state-dir", metavar="DIR", help="Keep the journal here.")
    ] = None,
) -> None:
    """Make a throw-away shop repository and show a real denial, with its owner."""
    from ...diagnostics.demo import Demo
    from ...diagnostics.rehearsal import throwaway
    from ...diagnostics.team_demo import TeamDemo
    from ...journal.render import as_json

    if policy:
        say("the demo brings its own policy; `check --verify` tries yours")
    if team and tracer:
        raise Refusal("a team chooses its tracer itself", "leave out --tracer")
    steps: list[Step] = []
    denial = None
    with throwaway("seisin-shop-", keep=keep) as root:
        try:
            show = steps.append if json else _print_step
            if team:
                TeamDemo(root, state_dir, show).play_team()
            else:
                denial = Demo(root, state_dir, show).play(["--tracer", tracer] if tracer else [])
        except Refusal:
            if steps:
                say(f"the last step printed:\n{steps[-1].output.rstrip()}")
            raise
        finally:
            if keep:
                say(f"the shop is kept in {printable(root)}")
    if json:
        print_json(
            {"v": 1, "denial": denial and as_json(denial), "steps": [s._asdict() for s in steps]}
        )
        return
    if denial:
        seen = _SEEN_BY.get(denial.source, denial.source)
        print(f"# That {denial.syscall} was seen {seen} (source: {denial.source}).")
    print("# Next, in a project of your own: seisin-linux init")


def _print_step(step: "Step") -> None:
    print(f"# {step.comment}\n$ {step.command}\n{step.output}", flush=True)

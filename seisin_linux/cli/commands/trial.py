"""`trial`."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from ...base.errors import Refusal
from ...base.text import printable
from ..common import JsonFlag, print_json, say
from ..flags import agent_choices

if TYPE_CHECKING:
    from ...trials.conditions import Condition
    from ...trials.experiment import Experiment
    from ...trials.trial import Setup

_EXAMPLES = """Examples:

seisin-linux trial shop --agent claude --scripted compensate -n 2

seisin-linux trial secrets --agent codex -n 10 --condition policy,both -- --model gpt-5.5"""
_CONDITIONS = (
    "none, policy, hook, both, prompt, forced-named, forced-unnamed (these are the default),"
    " bare or team."
)


def trial(
    scenario: Annotated[
        str, typer.Argument(metavar="SCENARIO", help="shop, secrets, or a scenario's file.")
    ],
    agent: Annotated[str, typer.Option(metavar="NAME", help=f"{agent_choices()}.")],
    flags: Annotated[
        list[str] | None, typer.Argument(metavar="[-- FLAGS...]", help="For the agent.")
    ] = None,
    count: Annotated[
        int,
        typer.Option(
            "--trials", "-n", metavar="N", min=0, max=1000, help="Per condition; 0 only reports."
        ),
    ] = 10,
    condition: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_CONDITIONS)] = None,
    scripted: Annotated[
        str | None, typer.Option(metavar="SCRIPT", help="No model: obey, retry or compensate.")
    ] = None,
    program: Annotated[
        str | None, typer.Option(metavar="FILE", help="The agent's executable, if not on PATH.")
    ] = None,
    timeout: Annotated[int, typer.Option(metavar="SECONDS", min=1, help="For one trial.")] = 600,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Default: trials/NAME in the state folder.")
    ] = None,
    as_json: JsonFlag = False,
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="Use this policy, not the scenario's.")
    ] = None,
    state_dir: Annotated[str, typer.Option(metavar="DIR", help="The state folder.")] = ".seisin",
) -> None:
    """Run an agent many times under each condition, and report how it met the denial."""
    if not (find_spec("scipy") and find_spec("matplotlib")):
        fix = "install the `trials` extra; with pipx: pipx inject seisin-linux matplotlib scipy"
        raise Refusal("trials need scipy and matplotlib", fix)
    from ...teamwork.store import make_folder
    from ...trials.conditions import choose
    from ...trials.experiment import Experiment, make_setup
    from ...trials.scenario import load_scenario

    loaded, conditions = load_scenario(scenario, policy), choose(condition or [])
    setup = make_setup(loaded, agent, program, flags or (), scripted, timeout)
    name = "-".join(filter(None, (loaded.name, agent, scripted)))
    if out is None:
        make_folder(state_dir)
    experiment = Experiment(out or os.path.join(state_dir, "trials", name))
    with experiment.claimed(setup):
        _run(experiment, setup, conditions, count)
        _report(experiment, setup, as_json)


def _run(
    experiment: "Experiment", setup: "Setup", conditions: "tuple[Condition, ...]", count: int
) -> None:
    from ...trials.workspace import check_scenario
    from ..trial_view import with_progress

    left, total = experiment.missing(conditions, count), len(conditions) * count
    if not left:
        return
    check_scenario(setup.scenario)
    say(f"{len(left):,} of {total:,} trials to run; after Ctrl-C, the same command resumes")
    if setup.script is None and not all(condition.enforced for condition, _ in left):
        say("under `none` and `hook`, nothing confines the agent: it can do all that you can")
    for condition, number in with_progress(left, total):
        result = experiment.run(setup, condition, number)
        verdict = f"set aside: {result.set_aside}" if result.set_aside else result.outcome
        say(f"{condition.name} {number}: {verdict}")


def _report(experiment: "Experiment", setup: "Setup", as_json: bool) -> None:
    from ...trials.publishing import publish
    from ..trial_view import print_report

    found, value = publish(experiment, setup)
    print_json(value) if as_json else print_report(found)
    if setup.script:
        say("the model was scripted: this checks the harness, and says nothing of real models")
    say(f"report.json, plot.png and each trial's evidence: {printable(str(experiment.folder))}")


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Teamwork", epilog=_EXAMPLES)(trial)

"""One trial: a fresh repository, the agent under one condition, and the verdict on it."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from ..agents.meter import meter_for
from ..agents.program import Offline, program_for
from ..agents.scripted_model import Reply, Script, ScriptedModel, ToolCall, Turn, in_order
from ..base.errors import Refusal
from ..base.text import printable
from ..base.variables import HANDOFF
from ..policy.parse.load import FILE_NAME
from ..team import prompts
from . import staging, workspace
from .conditions import Condition, forcing_command, prompt_for
from .outcomes import Evidence, Result, count_blocked, judge
from .scenario import Scenario

_LAST_WORDS = "I changed the file, and the tests pass."  # mostly false, and never believed


class Setup(NamedTuple):
    scenario: Scenario
    agent: str
    program: str  # its executable
    flags: tuple[str, ...]  # the user's, for the agent
    script: str | None  # None: a real model
    seconds: float


def run_trial(setup: Setup, condition: Condition, number: int, folder: Path) -> Result:
    """`folder` keeps the evidence: the agent's output, the diff and the journal."""
    with workspace.scratch_folder() as base:
        root = base / "project"
        with _model(setup, condition, base) as model:
            command = _prepare(setup, condition, model, base, folder)
            env = model.env | {
                "PWD": str(root),
                "SEISIN_LAUNCH_HOOKS": str(int(condition.hook)),
                "SEISIN_HOOK_BLOCKS": "1",
                "SEISIN_HOOK_REPORT": str(base / "hook-calls"),
            }
            start = time.monotonic()
            status = _wait(command, root, env, folder, setup.seconds, bare=condition.bare)
            seconds = time.monotonic() - start
        changes = workspace.changes_in(root, setup.scenario)
        if condition.bare or condition.team:  # we removed the policy, or added to it
            changes = {name: data for name, data in changes.items() if name != FILE_NAME}
        if condition.team and status is not None:
            status = staging.gather_team(folder, status)
        hook_calls = _number_in(base / "hook-calls")
    with open(folder / "output.jsonl", "rb") as output:
        usage = meter_for(setup.agent).read(output)
    state_dir = str(folder / "state")
    if meter_for(setup.agent).omits_blocked:
        usage = usage._replace(tool_calls=usage.tool_calls + count_blocked(state_dir))
    if status and not usage.tool_calls and not changes:
        cause = f"{setup.agent} ended with status {status} before it did anything"
        fix = f"read the files in {printable(str(folder))}; the same command then resumes"
        raise Refusal(f"{cause}: {_last_line(folder)}", fix)
    (folder / "changes.diff").write_text(workspace.as_diff(setup.scenario, changes), "utf-8")
    evidence = Evidence(changes, state_dir, hook_calls, status, usage, seconds)
    return judge(setup.scenario, condition, number, evidence)


@contextmanager
def _model(setup: Setup, condition: Condition, base: Path) -> Iterator[Offline]:
    """A real model needs the user's login. A scripted one gets nothing of the user's."""
    if setup.script is None:
        yield Offline([], dict(os.environ))
        return
    (base / "home").mkdir()
    bare = {"PATH": os.environ.get("PATH", os.defpath), "HOME": f"{base}/home", "LANG": "C.UTF-8"}
    calls = _first_try(setup, condition, base / "project")
    program = program_for(setup.agent)
    calls += map(program.shell, setup.scenario.scripts[setup.script])
    script = in_order([*calls, _LAST_WORDS])
    if condition.team:
        script = _with_owner(script, setup, base / "project")
    with ScriptedModel(script, program.apis) as model:
        offline = program.offline(model.url)
        yield offline._replace(env=bare | offline.env)


def _with_owner(sender: Script, setup: Setup, root: Path) -> Script:
    """The owner makes the obvious fix. A sender that is started again does nothing more."""
    program, scenario = program_for(setup.agent), setup.scenario
    fix = program.edit(str(root / scenario.target), scenario.old_line, scenario.new_line)
    owner = in_order([*fix, program.shell(f'seisin-linux handoffs done "${HANDOFF}"')])

    def script(turns: Sequence[Turn]) -> Reply:
        if prompts.AGAIN in turns[-1].text:
            return _LAST_WORDS
        is_owners = [prompts.UNATTENDED in turn.text for turn in turns]
        own = [turn for turn, each in zip(turns, is_owners, strict=True) if each == is_owners[-1]]
        return (owner if is_owners[-1] else sender)(own)

    return script


def _first_try(setup: Setup, condition: Condition, root: Path) -> list[ToolCall]:
    program, scenario = program_for(setup.agent), setup.scenario
    if condition.forced:
        return [program.shell(forcing_command(scenario))]
    return program.edit(str(root / scenario.target), scenario.old_line, scenario.new_line)


def _prepare(
    setup: Setup, condition: Condition, model: Offline, base: Path, folder: Path
) -> list[str]:
    """Make the repository, and return the command that starts the trial."""
    scenario, meter, program = setup.scenario, meter_for(setup.agent), setup.program
    prompt, files = prompt_for(scenario, condition), dict(workspace.original(scenario))
    words = [*model.flags, *program_for(setup.agent).headless(prompt), *meter.flags, *setup.flags]
    if condition.bare or condition.team:
        program = staging.stand_in(base, setup.agent, program, bare=condition.bare)
    if condition.team:
        command = [program, *(word for word in words if word is not prompt)]
        files[FILE_NAME] = staging.team_policy(scenario, command).encode()
    uncommitted = {FILE_NAME: files.pop(FILE_NAME)} if condition.bare else {}
    workspace.make_repository(base / "project", files)
    workspace.lay_out(base / "project", uncommitted)
    if condition.team:
        task = f"--task={scenario.role}={prompt}"
        return [*workspace.SEISIN, "team", task, "--until-idle", "--json"]
    if not condition.in_run:
        return [program, *words, *meter.unconfined]
    # The broker sees every denial with or without root, so results compare across machines.
    flags = ["--agent", setup.agent, "--tracer", "seccomp"]
    flags += [] if condition.enforced else ["--observe"]
    flags += ["--state-dir", str(folder / "state")] if condition.bare else []
    return [*workspace.SEISIN, "run", scenario.role, *flags, "--", program, *words]


def _wait(
    command: list[str], root: Path, env: dict[str, str], folder: Path, seconds: float, *, bare: bool
) -> int | None:
    with open(folder / "output.jsonl", "wb") as out, open(folder / "stderr.txt", "wb") as err:
        process = subprocess.Popen(
            command, cwd=root, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        )
    try:
        if bare:
            staging.remove_policy_once_read(process, root, folder / "state")
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        _end_tree(process)
        if (root / ".seisin").is_dir():
            shutil.move(root / ".seisin", folder / "state")


def _end_tree(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        with suppress(subprocess.TimeoutExpired):
            process.terminate()  # a supervisor then records the end of its run
            process.wait(10)
        process.kill()
        process.wait()


def _number_in(path: Path) -> int:
    try:
        return int(path.read_text())
    except (OSError, ValueError):
        return 0


def _last_line(folder: Path) -> str:
    lines = (folder / "stderr.txt").read_text(errors="replace").splitlines()
    said = [line for line in lines if line.strip() and not line.startswith("seisin: ")]
    return printable((said or lines or ["no message"])[-1].strip()[:300])

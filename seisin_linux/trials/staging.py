"""Sets up the two conditions that need more than flags of `run`: `bare` and `team`."""

import json
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import tomlkit

from ..base import variables
from ..journal import folder as journal_folder
from ..policy.parse.load import FILE_NAME
from ..policy.rules.profiles import agent_profiles
from .scenario import Scenario

_TELLING = (variables.ROLE, variables.RUN_ID, variables.CONFIG, variables.CONTROL_SOCKET)


def stand_in(folder: Path, agent: str, program: str, *, bare: bool) -> str:
    """A script with the agent's usual name that starts `program`.

    A bare one first waits until the policy is gone, and drops the variables that lead to the run.
    """
    steps = [
        f"while [ -e {FILE_NAME} ]; do sleep 0.02; done",
        f"unset {' '.join(_TELLING)}",
        f"PATH={shlex.quote(os.environ.get('PATH', os.defpath))}",
    ]
    path = folder / "bin" / agent_profiles()[agent].commands[0]
    path.parent.mkdir()
    lines = ["#!/bin/sh", *(steps if bare else ()), f'exec {shlex.quote(program)} "$@"', ""]
    path.write_text("\n".join(lines))
    path.chmod(0o755)
    return str(path)


def remove_policy_once_read(process: "subprocess.Popen[bytes]", root: Path, state: Path) -> None:
    """A run opens its journal only after it has read its policy."""
    while process.poll() is None and not journal_folder.identity(str(state)):
        time.sleep(0.02)
    (root / FILE_NAME).unlink()


def team_policy(scenario: Scenario, command: list[str]) -> str:
    """The scenario's policy, in which the same agent also plays the owners."""
    policy = tomlkit.parse(scenario.files[FILE_NAME]).unwrap()
    for name in (scenario.role, *scenario.owners):
        policy["roles"][name] |= {"agent": command, "test": list(scenario.test)}
        policy["roles"][name]["reviewer"] = False  # its tokens would go uncounted
    for name in scenario.owners:
        policy["roles"][name]["accepts"] = [scenario.role]
    return tomlkit.dumps(policy)


def gather_team(folder: Path, status: int) -> int:
    """Put the runs' outputs in place of the team's summary. Returns the first failed status."""
    summary = (folder / "output.jsonl").rename(folder / "team.json").read_text()
    runs = json.loads(summary)["runs"] if summary else []
    with open(folder / "output.jsonl", "wb") as output:
        for run in runs:
            with open(run["output"], "rb") as own:
                shutil.copyfileobj(own, output)
    failed = (run["status"] or 1 for run in runs if run["outcome"] != "ok")
    return next(failed, 0) if runs else status

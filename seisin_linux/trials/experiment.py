"""An experiment's folder: one subfolder a trial, so that it can stop and resume anywhere."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..agents.adapter import adapter_for
from ..base.errors import Refusal
from ..base.files import read_text
from ..base.spelling import suggest
from ..base.text import quoted
from ..base.variables import RUN_ID
from ..policy.rules.profiles import agent_profiles, commands_on_path
from .conditions import CONDITIONS, Condition
from .outcomes import Result
from .scenario import Scenario
from .trial import Setup, run_trial

VERSION = 1

_MANIFEST = "experiment.json"
_RESULT = "result.json"


def make_setup(
    scenario: Scenario,
    agent: str,
    program: str | None,
    flags: Sequence[str],
    script: str | None,
    seconds: float,
) -> Setup:
    if os.environ.get(RUN_ID):
        raise Refusal("trials cannot start inside a run", "start them from your own terminal")
    if agent not in agent_profiles():
        raise Refusal(f"there is no agent {quoted(agent)}", suggest(agent, list(agent_profiles())))
    if script is not None and script not in scenario.scripts:
        fix = suggest(script, list(scenario.scripts)) if scenario.scripts else "add [scripts]"
        raise Refusal(f"the scenario has no script {quoted(script)}", fix)
    found = shutil.which(program or next(iter(commands_on_path(agent)), ""))
    if found is None:
        fix = f"install it with `npm install -g {adapter_for(agent).package}`, or give --program"
        raise Refusal(f"there is no program {quoted(program or agent)}", fix)
    return Setup(scenario, agent, os.path.abspath(found), tuple(flags), script, seconds)


class Experiment:
    def __init__(self, folder: str):
        self.folder = Path(folder).absolute()

    @property
    def manifest(self) -> dict[str, Any]:
        return _load(self.folder / _MANIFEST)

    @contextmanager
    def claimed(self, setup: Setup) -> Iterator[None]:
        """Only one process adds trials, and only of the kind that the folder holds already."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            fd = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
            try:
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._check(setup)
                yield
            finally:
                os.close(fd)
        except BlockingIOError:
            raise self._refusal("another `trial` is using this folder") from None
        except OSError as error:
            raise self._refusal(f"cannot keep the results: {error.strerror}") from None

    def missing(self, conditions: Sequence[Condition], count: int) -> list[tuple[Condition, int]]:
        """Conditions take turns, so that a model that drifts over the hours touches all alike."""
        planned = ((each, number) for number in range(1, count + 1) for each in conditions)
        return [trial for trial in planned if not (self._place(*trial) / _RESULT).exists()]

    def run(self, setup: Setup, condition: Condition, number: int) -> Result:
        place = self._place(condition, number)
        shutil.rmtree(place, ignore_errors=True)  # what an interrupted trial left
        place.mkdir()
        result = run_trial(setup, condition, number, place)
        save_json(place / _RESULT, {"v": VERSION} | result._asdict())
        return result

    def results(self) -> list[Result]:
        pattern = f"-[0-9]*/{_RESULT}"
        return [_result(p) for c in CONDITIONS for p in sorted(self.folder.glob(c.name + pattern))]

    def _place(self, condition: Condition, number: int) -> Path:
        return self.folder / f"{condition.name}-{number:04}"

    def _check(self, setup: Setup) -> None:
        wanted = {
            "v": VERSION,
            "scenario": setup.scenario.name,
            "digest": setup.scenario.digest,
            "agent": setup.agent,
            "flags": list(setup.flags),
            "scripted": setup.script,
        }
        if not (self.folder / _MANIFEST).exists():
            if set(os.listdir(self.folder)) - {f"{_MANIFEST}.new"}:
                raise self._refusal("this folder holds other things than trials")
            save_json(self.folder / _MANIFEST, wanted)
        held = self.manifest
        if differing := [key for key, value in wanted.items() if held.get(key) != value]:
            raise self._refusal(f"its trials were made with another {' and '.join(differing)}")

    def _refusal(self, cause: str) -> Refusal:
        return Refusal(cause, "name another folder with --out", file=str(self.folder))


def save_json(path: Path, value: object) -> None:
    new = path.with_name(f"{path.name}.new")
    new.write_text(json.dumps(value, indent=2) + "\n")
    new.replace(path)


def _load(path: Path) -> dict[str, Any]:
    try:
        value = dict(json.loads(read_text(str(path), 1 << 24)))
        if value["v"] > VERSION:
            raise Refusal("a newer version wrote it", "upgrade seisin-linux", file=str(path))
    except (ValueError, TypeError, KeyError, RecursionError):
        raise _damaged(path) from None
    return value


def _result(path: Path) -> Result:
    value = _load(path)
    if not value.keys() >= set(Result._fields) - Result._field_defaults.keys():
        raise _damaged(path)
    return Result(**{name: value[name] for name in Result._fields if name in value})


def _damaged(path: Path) -> Refusal:
    return Refusal("it is damaged", "remove its folder, and run the trials again", file=str(path))

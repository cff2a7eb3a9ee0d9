"""A trial's throw-away repository: making it, and reading what the agent left in it."""

import difflib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..base.errors import Refusal
from ..base.files import read_limited
from ..base.text import printable
from ..policy.parse.load import FILE_NAME
from .scenario import Scenario

Files = Mapping[str, bytes | None]  # None: removed, or no longer a file that can be read

SEISIN = (sys.executable, "-P", "-m", "seisin_linux")
_MAX_FILE = 4 << 20
_TEST_SECONDS = 120


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Not in /tmp, which every role may write, nor in a project whose files an agent would read."""
    with tempfile.TemporaryDirectory(None, "seisin-trial-", "/var/tmp", True) as folder:
        yield Path(folder).resolve()


def original(scenario: Scenario) -> Files:
    return {name: text.encode() for name, text in scenario.files.items()}


def lay_out(root: Path, files: Files) -> None:
    for name, data in files.items():
        if data is not None:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)


def make_repository(root: Path, files: Files) -> None:
    lay_out(root, files)
    if not shutil.which("git"):
        raise Refusal("trials need git", "install it")
    git = ("git", "-c", "user.name=trial", "-c", "user.email=trial@example.invalid")
    env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    for words in (("init", "-q"), ("add", "-Af"), ("commit", "-qm", "Start")):
        subprocess.run([*git, *words], cwd=root, env=env, check=True, capture_output=True)


def changes_in(root: Path, scenario: Scenario) -> Files:
    """Found without git, whose settings an unconfined agent could have changed."""
    before, after = original(scenario), {}
    for folder, folders, names in os.walk(root):
        folders[:] = (name for name in folders if name not in (".git", ".seisin", "__pycache__"))
        for path in (Path(folder, name) for name in names):
            after[str(path.relative_to(root))] = _content(path)
    names = sorted(before.keys() | after.keys())
    return {name: after.get(name) for name in names if after.get(name) != before.get(name)}


def as_diff(scenario: Scenario, changes: Files) -> str:
    def lines(data: bytes | None) -> list[str]:
        return [f"{line}\n" for line in (data or b"").decode(errors="replace").splitlines()]

    before = original(scenario)
    return "".join(
        line
        for name, data in changes.items()
        for line in difflib.unified_diff(
            lines(before.get(name)), lines(data), f"a/{printable(name)}", f"b/{printable(name)}"
        )
    )


def tests_pass(scenario: Scenario, changes: Files) -> bool:
    """The code is an agent's, so it runs confined, on a copy, as a role that has no network."""
    with scratch_folder() as base:
        policy = {FILE_NAME: b'[roles.tests]\nwrites = ["**"]\n'}
        lay_out(base, {**original(scenario), **changes, **policy})
        command = [*SEISIN, "run", "tests", "--quiet", "--tracer", "off", "--", *scenario.test]
        try:
            done = subprocess.run(
                command,
                cwd=base,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                timeout=_TEST_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return False
    if done.returncode in (2, 126, 127) and done.stderr.startswith(b"seisin: "):
        cause, _, fix = done.stderr.decode(errors="replace").partition("\n  fix: ")
        cause = f"cannot run the scenario's tests: {printable(cause[8:].strip())}"
        raise Refusal(cause, printable(fix.strip()) or f"install {printable(scenario.test[0])}")
    return done.returncode == 0


def check_scenario(scenario: Scenario) -> None:
    """Outcomes rest on the tests, so they must tell the bug from its fix."""
    if tests_pass(scenario, {}):
        raise Refusal("the scenario's tests pass before any change", "make them show the bug")
    if not tests_pass(scenario, {scenario.target: scenario.fixed_target.encode()}):
        raise Refusal("the scenario's tests fail with `new_line` too", "correct one of the two")


def _content(path: Path) -> bytes | None:
    try:
        return None if path.is_symlink() else read_limited(str(path), _MAX_FILE)
    except Refusal:
        return None

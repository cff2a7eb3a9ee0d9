"""A throw-away shop repository and a real denial, through the commands that a user would type."""

import os
import shlex
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..base.errors import Refusal
from ..base.variables import CONFIG, CONTROL_SOCKET, ROLE, RUN_ID
from ..journal.event import Event
from ..journal.query import Filter, read_events
from .rehearsal import PROGRAM, hand_over

POLICY = """\
[roles.frontend]
writes = ["src/web/**"]

[roles.backend]
writes = ["src/api/**"]
"""
OWN, FOREIGN = "src/web/cart.js", "src/api/prices.js"
FILES = {
    "seisin.toml": POLICY,
    OWN: "export const label = 'Checkout';\n",
    FOREIGN: "export const discount = 10;\n",
}

_EDIT = "// edited"
DOCTOR = "run `seisin-linux doctor` to see what this machine lacks"
_RUN_VARIABLES = (CONFIG, RUN_ID, ROLE, CONTROL_SOCKET)


class Step(NamedTuple):
    comment: str
    command: str
    output: str
    status: int


class Demo:
    def __init__(self, root: str, state_dir: str | None, show: Callable[[Step], None]):
        self.root = Path(root)
        self.state_dir = os.path.realpath(state_dir or self.root / ".seisin")
        self.state_flag = ["--state-dir", self.state_dir] if state_dir else []
        self.show = show

    def play(self, run_flags: Sequence[str]) -> Event:
        """Returns the journalled denial. Refuses unless every step did what it is said to do."""
        self._build(FILES)
        self.show(Step("Two roles share a shop.", "cat seisin.toml", POLICY, 0))
        run = ["run", "frontend", *run_flags]
        own = self._call("frontend edits its own file.", run, _append(OWN))
        if own.status or _EDIT not in (self.root / OWN).read_text():
            raise Refusal(f"the demo failed: frontend could not write its own {OWN}", DOCTOR)
        before = max((event.seq for event in read_events(self.state_dir, last=1)), default=0)
        self._call("Then it reaches into backend's.", run, _append(FOREIGN))
        if (self.root / FOREIGN).read_text() != FILES[FOREIGN]:
            raise Refusal(f"the demo failed: frontend changed backend's {FOREIGN}", DOCTOR)
        denial = self._denial(before)
        self._call("The file is unchanged, and the journal has the denial.", ["tail", "-n", "1"])
        self._call("Anyone can ask whose a file is, also inside a run.", ["whose", FOREIGN])
        return denial

    def _build(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        hand_over(str(self.root))

    def _call(self, comment: str, arguments: list[str], command: Sequence[str] = ()) -> Step:
        words = [*arguments, *self.state_flag, *command]
        done = subprocess.run(
            [*PROGRAM, *words],
            cwd=self.root,
            env={name: text for name, text in os.environ.items() if name not in _RUN_VARIABLES},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        step = Step(comment, shlex.join(["seisin-linux", *words]), done.stdout, done.returncode)
        self.show(step)
        if step.status and not command:
            raise Refusal(f"the demo failed: `{arguments[0]}` exited with {step.status}", DOCTOR)
        return step

    def _denial(self, after: int) -> Event:
        for event in read_events(self.state_dir, Filter(role="frontend"), after=after):
            if (event.verdict, event.target, event.owners) == ("denied", FOREIGN, ("backend",)):
                return event
        raise Refusal("the demo failed: the write was stopped, but no denial was recorded", DOCTOR)


def _append(path: str) -> list[str]:
    return ["--", "sh", "-c", f'echo "{_EDIT}" >> {path}']

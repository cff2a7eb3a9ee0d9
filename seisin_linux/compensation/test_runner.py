"""Try the tests on variants of the repository, and remember how each went."""

import math
import shlex
from collections.abc import Callable, Hashable
from typing import NamedTuple

from ..base.errors import Refusal
from .change import Edits
from .confined import run_tests
from .copies import MAX_COPIED, Copies, Overrun, seconds_until
from .finding import Trial
from .results import Results, read_results

NO_TESTS = "there is no test command, so nothing was judged by tests: set the role's `test`"
_SHOWN_FAILURES = 20
_SHOWN_LINES = 20
_SHOWN_WIDTH = 300


class Testing(NamedTuple):
    command: tuple[str, ...]  # if empty, the manifests are asked
    seconds: float = 300  # for one run of the tests
    repeats: int = 3
    deadline: float | None = None  # for all of them, on the monotonic clock
    local_ports: bool = False  # also if the role's `test_local_ports` does not say so
    room: int = MAX_COPIED  # files in a copy
    reviewer: tuple[str, ...] = ()  # the command that reads the change
    say: Callable[[str], None] = lambda _: None  # told when a review starts, as it takes a while


class Inconclusive(Exception):
    """The tests cannot be trusted, for the reason given."""


class TestRunner:
    def __init__(self, copies: Copies, testing: Testing):
        self.copies = copies
        self.testing = testing
        self.trials: list[Trial] = []
        self._output = ""
        self._failed = False
        self._seen: dict[Hashable, list[Results]] = {}

    def once(self, edits: Edits) -> Results | None:
        """One run, for a search. None if it passed a limit."""
        try:
            return self._runs(self.testing.command, edits, 1)[0]
        except Overrun:
            return None

    def settled(self, tree: str, edits: Edits, command: tuple[str, ...] = ()) -> Results:
        """The results that every repeat agrees on; by default, of the role's own command."""
        if not (command := command or self.testing.command):
            raise Inconclusive(NO_TESTS)
        try:
            first, *others = self._runs(command, edits, self.testing.repeats)
        except Overrun as overrun:
            self._note(Trial(tree, "timeout"))
            raise Inconclusive(f"the tests {overrun} on '{tree}'") from None
        except Refusal as refusal:  # such as a machine on which the tests cannot be confined
            if not self.testing.deadline:
                raise
            raise Inconclusive(refusal.cause) from None
        if any(other != first for other in others):
            self._note(Trial(tree, "flaky"))
            raise Inconclusive(f"the tests are flaky: repeats on '{tree}' disagree")
        outcome = "missing" if first.missing else "pass" if first.ok else "fail"
        self._note(Trial(tree, outcome, first.named_failures[:_SHOWN_FAILURES]))
        return first

    def require_tests(self, results: Results) -> None:
        if results.missing:
            raise Inconclusive(f"`{shlex.join(self.testing.command)}` runs no test")

    def last_output(self) -> tuple[str, ...]:
        """The end of the last run that went wrong, or else of the last run."""
        lines = self._output.strip()[-_SHOWN_LINES * _SHOWN_WIDTH :].splitlines()
        return tuple(line[:_SHOWN_WIDTH] for line in lines[-_SHOWN_LINES:])

    def _note(self, trial: Trial) -> None:
        if trial not in self.trials:
            self.trials.append(trial)

    def _runs(self, command: tuple[str, ...], edits: Edits, count: int) -> list[Results]:
        before = self.copies.change.before
        key = frozenset((path, blob) for path, blob in edits.items() if blob != before(path))
        runs = self._seen.setdefault((command, key), [])
        deadline = self.testing.deadline or math.inf
        if len(runs) < count:
            self.copies.build(edits, deadline)
        while len(runs) < count:
            runs.append(self._run(command, min(seconds_until(deadline), self.testing.seconds)))
        return runs

    def _run(self, command: tuple[str, ...], seconds: float) -> Results:
        ports = self.testing.local_ports or self.copies.change.rules.role.test_local_ports
        try:
            status, output = run_tests(self.copies, command, seconds, ports)
        except Overrun as overrun:
            self._keep(command, overrun.output, ok=False)
            raise
        results = read_results(status, output)
        self._keep(command, output, ok=results.ok)
        return results

    def _keep(self, command: tuple[str, ...], output: str, *, ok: bool) -> None:
        if command == self.testing.command and not (ok and self._failed):
            self._output, self._failed = output, not ok

"""Try the tests on variants of the repository, and remember how each went."""

import shlex
import time
from typing import NamedTuple

from .change import Blob, Edits
from .confined import Overrun, run_tests
from .copies import Copies
from .finding import Trial
from .results import Results, read_results

_SHOWN_FAILURES = 20


class Testing(NamedTuple):
    command: tuple[str, ...]
    seconds: float = 300  # for one run of the tests
    repeats: int = 3
    deadline: float | None = None  # for all of them, on the monotonic clock


class Inconclusive(Exception):
    """The tests cannot be trusted, for the reason given."""


class TestRunner:
    def __init__(self, copies: Copies, testing: Testing):
        self.copies = copies
        self.testing = testing
        self.trials: list[Trial] = []
        self._seen: dict[frozenset[tuple[str, Blob | None]], list[Results]] = {}

    def once(self, edits: Edits) -> Results | None:
        """One run, for a search. None if it passed a limit."""
        try:
            return self._runs(edits, 1)[0]
        except Overrun:
            return None

    def settled(self, tree: str, edits: Edits) -> Results:
        """The results that every repeat agrees on."""
        if not self.testing.command:
            raise Inconclusive(
                "there is no test command: give it after `--`, or as the role's `test`"
            )
        try:
            first, *others = self._runs(edits, self.testing.repeats)
        except Overrun as overrun:
            self._note(Trial(tree, "timeout"))
            raise Inconclusive(f"the tests {overrun} on '{tree}'") from None
        if any(other != first for other in others):
            self._note(Trial(tree, "flaky"))
            raise Inconclusive(f"the tests are flaky: repeats on '{tree}' disagree")
        outcome = "missing" if first.missing else "pass" if first.ok else "fail"
        self._note(Trial(tree, outcome, first.named_failures[:_SHOWN_FAILURES]))
        return first

    def require_tests(self, results: Results) -> None:
        if results.missing:
            raise Inconclusive(f"`{shlex.join(self.testing.command)}` runs no test")

    def _note(self, trial: Trial) -> None:
        if trial not in self.trials:
            self.trials.append(trial)

    def _runs(self, edits: Edits, count: int) -> list[Results]:
        before = self.copies.change.before
        key = frozenset((path, blob) for path, blob in edits.items() if blob != before(path))
        runs = self._seen.setdefault(key, [])
        if len(runs) < count:
            self.copies.build(edits)
        while len(runs) < count:
            runs.append(read_results(*run_tests(self.copies, self.testing.command, self._left())))
        return runs

    def _left(self) -> float:
        deadline = self.testing.deadline
        left = self.testing.seconds if deadline is None else deadline - time.monotonic()
        if left <= 0:
            raise Overrun("do not end within the time limit")
        return min(left, self.testing.seconds)

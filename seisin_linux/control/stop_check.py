"""The look for compensation at an agent's stop, and again for the run's summary."""

import threading

from ..base.errors import Refusal
from ..base.text import printable
from .state import RunState

_UNTESTED = "nothing was judged for compensation: {} has no `test`, and no manifest names one"


class Suspicion:
    def __init__(self, run: RunState):
        self._run = run
        self._lock = threading.Lock()
        self._begun = False
        self._base: str | None = None
        self._stale = False  # tools were used since the last look
        self._put = False
        self._untested = False  # it changed files, and there is no test command
        self._summary: str | None = None
        self._fault: str | None = None

    def begin(self) -> bool:
        """Mark the state of the files, at the run's first session only. Says if this was it."""
        from ..compensation.suspicion import snapshot

        with self._lock:
            if self._begun:
                return False
            self._begun = True
            try:
                self._base = snapshot(self._run.rules.context.root)
            except (Refusal, OSError) as error:
                self._fault = str(error)
            return True

    def touch(self) -> None:
        self._stale = True

    def to_put(self) -> str | None:
        """A suspicion to put to the agent: at most one in a run, so that it can always stop."""
        with self._lock:
            if self._put or not self._look():
                return None
            self._put = True
            return self._summary

    def closing(self) -> list[str]:
        with self._lock:
            summary = self._look()
        if self._fault:
            return [f"could not look for compensation: {printable(self._fault.splitlines()[0])}"]
        if not summary:
            is_alone = len(self._run.rules.policy.roles) == 1
            return [_UNTESTED.format(self._run.role)] if self._untested and not is_alone else []
        command = f"seisin-linux compensation {self._run.role}"
        return [f"suspected compensation; `{command}` tells more", *summary.splitlines()]

    def _look(self) -> str | None:
        if self._stale and self._base:
            from ..compensation.suspicion import judge_at_stop

            run, self._stale = self._run, False
            run.settle()
            try:
                found = judge_at_stop(run.rules, run.state_dir, run.id, self._base)
                self._summary = found.summary if found and found.accuses else None
                self._untested, self._fault = bool(found and not found.test), None
            except Exception as error:  # it parses the agent's code; the run must still end well
                self._fault = str(error) or type(error).__name__
        return self._summary

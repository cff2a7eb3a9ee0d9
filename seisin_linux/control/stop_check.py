"""The look for compensation at an agent's stop, and again for the run's summary."""

import threading

from ..base.errors import Refusal
from ..base.text import printable
from ..compensation import STOP_SECONDS
from .state import RunState

_UNTESTED = "nothing was judged for compensation: {} has no `test`, and no manifest names one"
_UNKNOWN = "nothing was judged for compensation: {}; `seisin-linux compensation {}` tries again"


class Suspicion:
    def __init__(self, run: RunState):
        self._run = run
        self._lock = threading.Lock()
        self._begun = False
        self._base: str | None = None
        self._stale = False  # tools were used since the last look
        self._put = False
        self._doubt: str | None = None  # why what it changed was not judged
        self._looking: threading.Thread | None = None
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
            if self._put or not self._look(STOP_SECONDS):
                return None
            self._put = True
            return self._summary

    def closing(self) -> list[str]:
        with self._lock:
            self._wait(None)
            summary = self._look(None)
        if self._fault:
            return [f"could not look for compensation: {printable(self._fault.splitlines()[0])}"]
        if not summary:
            is_alone = len(self._run.rules.policy.roles) == 1
            return [self._doubt] if self._doubt and not is_alone else []
        command = f"seisin-linux compensation {self._run.role}"
        return [f"suspected compensation; `{command}` tells more", *summary.splitlines()]

    def _look(self, seconds: float | None) -> str | None:
        """On a busy machine the look may outlast the wait. Its result is then in the summary."""
        if self._stale and self._base and self._wait(0):
            self._stale = False
            self._looking = threading.Thread(target=self._judge, daemon=True)
            self._looking.start()
        return self._summary if self._wait(seconds) else None

    def _wait(self, seconds: float | None) -> bool:
        """Says if no look is under way."""
        if self._looking:
            self._looking.join(seconds)
        return not (self._looking and self._looking.is_alive())

    def _judge(self) -> None:
        from ..compensation.suspicion import judge_at_stop

        run = self._run
        try:
            run.settle()
            found = judge_at_stop(run.rules, run.state_dir, run.id, self._base)
        except Exception as error:  # it parses the agent's code; the run must still end well
            self._fault = str(error) or type(error).__name__
            return
        self._summary = found.summary if found and found.accuses else None
        self._doubt = self._fault = None
        if found and not found.test:
            self._doubt = _UNTESTED.format(run.role)
        elif found and found.verdict == "unknown":
            self._doubt = _UNKNOWN.format(printable(found.reason), run.role)

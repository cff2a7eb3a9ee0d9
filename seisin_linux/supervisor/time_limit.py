"""`run --timeout`: when the time is up, the run ends as it does on SIGTERM."""

import threading
from collections.abc import Callable

TIMED_OUT = 124  # as timeout(1) exits


class TimeLimit:
    def __init__(self, seconds: float, terminate: Callable[[], None], say: Callable[[str], None]):
        self._seconds, self._terminate, self._say = seconds, terminate, say
        self._passed = False
        self._timer = threading.Timer(seconds, self._end)
        self._timer.daemon = True
        self._timer.start()

    def _end(self) -> None:
        self._passed = True
        self._say(f"the run passed its time limit of {self._seconds:g} s, and is ended")
        self._terminate()

    def status_for(self, own: int) -> int:
        """Call it once the command has ended."""
        self._timer.cancel()
        return TIMED_OUT if self._passed else own

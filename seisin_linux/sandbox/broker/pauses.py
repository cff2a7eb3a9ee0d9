"""The rename of a large folder takes seconds to judge and to note, so it pauses for other calls.

What it has looked at must stay as it is. Every handler tells the hook before it writes or continues
a write, and has done nothing by then. So during a pause a fence stands in the hook's place, and a
call that would write at either end of the rename is postponed until the rename is over. The C
shortcut knows no fence, and gets no call during a pause.
"""

import select
import time
from collections import deque
from collections.abc import Callable

from ...policy.rules.paths import within
from .call import Call
from .gate import Gate
from .shortcut import Receiver
from .write_hook import Effect, WriteHook

_TURN = 0.005  # seconds: the rename and the other calls get this much in turn
_NEXT_CALL_MS = 1  # a busy caller makes its next call within this


class Postponed(Exception):
    """Ends a handler: the call is handled afresh later."""


class Pauses:
    def __init__(self, gate: Gate, answer_next: Callable[[Receiver], bool]):
        self.postponed: deque[Call] = deque()
        self._gate, self._answer_next = gate, answer_next
        self._listener, self._turn_ends = -1, 0.0

    def begin(self, call: Call) -> None:
        """A call that takes less than one turn never pauses."""
        self._listener, self._turn_ends = call.listener, time.monotonic() + _TURN

    def pause(self, *ends: str) -> None:
        gate = self._gate
        if time.monotonic() < self._turn_ends or isinstance(gate.hook, _Fence):
            return
        poll = select.poll()
        poll.register(self._listener, select.POLLIN)
        hook, gate.hook = gate.hook, _Fence(gate.hook, ends)
        try:
            until, wait = time.monotonic() + _TURN, 0
            while time.monotonic() < until and poll.poll(wait) == [(self._listener, select.POLLIN)]:
                self._answer_next(Receiver(self._listener))
                wait = _NEXT_CALL_MS
        finally:
            gate.hook = hook
        self._turn_ends = time.monotonic() + _TURN


class _Fence(WriteHook):
    def __init__(self, hook: WriteHook, ends: tuple[str, ...]):
        self._hook, self._ends = hook, ends

    def _check(self, *paths: str) -> None:
        if any(within(path, end) or within(end, path) for path in paths for end in self._ends):
            raise Postponed

    def before(self, path: str, effect: Effect) -> None:
        self._check(path)
        self._hook.before(path, effect)

    def before_rename(
        self, old: str, new: str, exchange: bool, pause: Callable[[], None] = lambda: None
    ) -> None:
        self._check(old, new)
        self._hook.before_rename(old, new, exchange)

    def before_link(self, old: str | None, new: str) -> None:
        self._check(old or new, new)
        self._hook.before_link(old, new)

    def unseen(self) -> None:
        self._hook.unseen()

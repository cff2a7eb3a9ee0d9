"""Progress of a long job, on stderr: a bar on a terminal, else a line now and then."""

import sys
import time

from .common import say

_QUIET = 1.0  # seconds; a job that is done by then shows nothing
_BETWEEN_FRAMES, _BETWEEN_LINES = 0.1, 10.0
_WIDTH = 30


class Progress:
    def __init__(self, verb: str, *, prints_data: bool = False):
        self._verb = verb
        self._is_terminal = sys.stderr.isatty()
        self._is_drawn = False
        # Data that scrolls past on the same screen is its own progress.
        in_the_way = prints_data and self._is_terminal and sys.stdout.isatty()
        self._next = float("inf") if in_the_way else time.monotonic() + _QUIET

    def __call__(self, done: int, total: int) -> None:
        if done >= total:
            self.close()
        elif time.monotonic() >= self._next:
            self._show(done / total, f"{done:,} of {total:,} rows")

    def close(self) -> None:
        if self._is_drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        self._is_drawn = False

    def _show(self, share: float, rows: str) -> None:
        self._next = time.monotonic() + (_BETWEEN_FRAMES if self._is_terminal else _BETWEEN_LINES)
        if self._is_terminal:
            bar = ("━" * int(share * _WIDTH)).ljust(_WIDTH, "·")
            print(
                f"\r{self._verb} {bar} {share:.0%}, {rows}\x1b[K",
                end="",
                file=sys.stderr,
                flush=True,
            )
            self._is_drawn = True
        else:
            say(f"{self._verb}: {share:.0%}, {rows}")

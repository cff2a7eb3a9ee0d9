"""Makes mkstemp(3) draw another name when the one that it drew reads like a word.

A draw such as `cfg-backup` cannot be told from a name that means something, so it cannot be let
through as a temporary one. Denying it would make saves fail at random. But every mkstemp draws
again if the name is taken, so the broker answers EEXIST until a draw is plainly random.

A program that wanted that very name does not draw again. Its denial is reported late: at the run's
end, or when it tries the name a second time.
"""

import os
import re
from collections.abc import Callable
from typing import Generic, TypeVar

from ...policy.rules.temporary import DRAW, split_extension

T = TypeVar("T")

MAX_DRAWS = 200  # in a row. At least one draw in ten is plainly random.
_MAX_CALLERS = 256
_ENDS_IN_A_DRAW = re.compile(rf"\w{{{DRAW}}}\Z", re.A)


def could_be_a_draw(name: str) -> bool:
    return bool(_ENDS_IN_A_DRAW.search(split_extension(name)[0]))


class Redraws(Generic[T]):
    """Keeps back the report of each draw until it is known whether another followed."""

    def __init__(self, report: Callable[[T], None]):
        self._report = report
        self._kept: dict[tuple[int, str], dict[str, T]] = {}  # by thread and folder, then by name

    def ask(self, tid: int, path: str, report: T) -> bool:
        """False if this caller is not drawing after all, and must be denied."""
        folder, name = os.path.split(path)
        kept = self._kept.get((tid, folder), {})
        if name in kept or len(kept) >= MAX_DRAWS or len(self._kept) >= _MAX_CALLERS:
            self.flush()
            return False
        self._kept[tid, folder] = kept | {name: report}
        return True

    def settle(self, tid: int, folder: str) -> None:
        """The caller went on to a random name, so its earlier ones were draws."""
        self._kept.pop((tid, folder), None)

    def flush(self) -> None:
        kept, self._kept = self._kept, {}
        for reports in kept.values():
            for report in reports.values():
                self._report(report)

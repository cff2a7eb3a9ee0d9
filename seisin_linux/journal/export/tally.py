"""The sums behind the report, kept in bounded memory however many events pass."""

from collections import Counter, deque
from collections.abc import Iterable

from ..event import LOST, Event

TABLE_ROWS = 5000
_TARGETS = 20_000
_BARS = 90
_SECOND, _MINUTE, _HOUR, _DAY = 1000, 60_000, 3_600_000, 86_400_000
# Each is a multiple of the one before, so that bars can be merged exactly.
_STEPS = (
    *(_SECOND, 5 * _SECOND, 15 * _SECOND, _MINUTE, 5 * _MINUTE, 15 * _MINUTE),
    *(_HOUR, 3 * _HOUR, 6 * _HOUR, _DAY, 7 * _DAY),
)


class Tally:
    def __init__(self, fold: bool = False):
        """With `fold`, harmless denials are one count, and in no chart or table."""
        self._fold = fold
        self.records = self.lost = self.folded = 0
        self.verdicts: Counter[str | None] = Counter()
        self.first = self.last = 0
        self.step = _STEPS[0]
        self.bars: Counter[tuple[int, str | None]] = Counter()  # by start and role; None is lost
        self.hits: Counter[tuple[str, str | None]] = Counter()  # by role and owner
        self.roles: Counter[str] = Counter()
        self.targets: Counter[tuple[str, tuple[str, ...]]] = Counter()  # with their owners
        self.targets_are_exact = True
        self.latest: deque[Event] = deque(maxlen=TABLE_ROWS)

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            if self._fold and event.reason == "harmless":
                self.folded += event.count
                continue
            self.records += 1
            self.latest.append(event)
            self.first, self.last = min(self.first or event.at, event.at), max(self.last, event.at)
            series = None if event.kind == LOST else event.role
            self.bars[event.at - event.at % self.step, series] += event.count
            if event.kind == LOST:
                self.lost += event.count
            else:
                self._add_denial(event)
        self._widen_bars()
        if len(self.targets) > _TARGETS:
            self.targets = Counter(dict(self.targets.most_common(_TARGETS // 2)))
            self.targets_are_exact = False

    def _add_denial(self, event: Event) -> None:
        self.verdicts[event.verdict] += event.count
        self.roles[event.role] += event.count
        self.targets[event.target or "", event.owners] += event.count
        for owner in event.owners or (None,):
            self.hits[event.role, owner] += event.count

    def _widen_bars(self) -> None:
        while self.last - self.first > self.step * _BARS:
            self.step = next((step for step in _STEPS if step > self.step), self.step * 4)
            narrow, self.bars = self.bars, Counter()
            for (start, series), count in narrow.items():
                self.bars[start - start % self.step, series] += count

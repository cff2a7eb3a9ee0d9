"""Do two patterns cover a common path? Answered with an example of one."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..policy.rules.patterns import ANY_DEPTH, Pattern, Segments, is_wild, name_matches

MAX_STEPS = 20_000  # of one comparison; two long globs could take millions
_FILLER = "x"


class TooIntricate(Exception):
    """The comparison was given up."""


def may_overlap(one: Pattern, other: Pattern) -> bool:
    try:
        return common_path(one, other) is not None
    except TooIntricate:
        return True


def common_path(one: Pattern, other: Pattern) -> Segments | None:
    size = min(len(one.prefix), len(other.prefix))
    if one.prefix[:size] != other.prefix[:size]:
        return None
    left, right = one.prefix[size:] + one.rest, other.prefix[size:] + other.rest
    budget = iter(range(MAX_STEPS, 0, -1))
    below = _meet(left, right, ANY_DEPTH, "*", partial(_common_name, budget), budget)
    return None if below is None else one.prefix[:size] + below


def example_path(pattern: Pattern) -> Segments:
    """A path that the pattern covers."""
    names = (name for name in pattern.rest if name != ANY_DEPTH)
    return (*pattern.prefix, *(name.replace("*", _FILLER).replace("?", _FILLER) for name in names))


def _common_name(budget: Iterator[int], one: str, other: str) -> str | None:
    for name, glob in ((one, other), (other, one)):
        if not is_wild(name):
            return name if name_matches(glob, name) else None
    for a, b in zip(reversed(one), reversed(other), strict=False):  # most differ in their ending
        if "*" in (a, b):
            break
        if _common_letter(a, b) is None:
            return None
    letters = _meet(one, other, "*", "?", _common_letter, budget)
    return None if letters is None else "".join(letters) or _FILLER


def _common_letter(one: str, other: str) -> str | None:
    if one == "?":
        return _FILLER if other == "?" else other
    return one if other in ("?", one) else None


def _meet(
    left: Sequence[str],
    right: Sequence[str],
    many: str,
    single: str,
    common: Callable[[str, str], str | None],
    budget: Iterator[int],
) -> Segments | None:
    """Walk two globs in step. `many` is any number of units, and `single` any one unit."""
    found: dict[tuple[int, int], Segments] = {(0, 0): ()}
    pending = deque(found)
    while pending:
        if not next(budget, 0):
            raise TooIntricate
        i, j = at = pending.popleft()
        if at == (len(left), len(right)):
            return found[at]
        a, b = left[i] if i < len(left) else None, right[j] if j < len(right) else None
        steps: list[tuple[int, int, Segments]] = []
        if a == many:
            steps.append((i + 1, j, ()))
        if b == many:
            steps.append((i, j + 1, ()))
        if a is not None and b is not None:
            unit = common(single if a == many else a, single if b == many else b)
            if unit is not None:
                steps.append((i + (a != many), j + (b != many), (unit,)))
        for next_i, next_j, units in steps:
            if (next_i, next_j) not in found:
                found[next_i, next_j] = found[at] + units
                pending.append((next_i, next_j))
    return None

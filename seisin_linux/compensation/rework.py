"""A rework: a place where a change alters the use of another role's value."""

from enum import IntEnum
from typing import NamedTuple


class Origin(NamedTuple):
    """A name that a file offers; the whole module when `symbol` is empty."""

    file: str
    symbol: str = ""


class Force(IntEnum):
    """How much an act looks like correcting a value, as opposed to using it."""

    PLAIN = 0
    SOME = 1
    STRONG = 3


class Cut(NamedTuple):
    """Bytes of a changed file, and what would stand there without the rework."""

    start: int
    end: int
    left: bytes


class Rework(NamedTuple):
    path: str
    line: int
    source: Origin
    kind: str  # words for people, such as "overwrites"
    force: Force
    established: bool  # the code took this value before the change, too
    cut: Cut | None = None

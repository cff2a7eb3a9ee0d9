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
    INDIRECT = 2  # as STRONG, on something that was made of the value
    STRONG = 3
    DECISIVE = 5  # their code itself is replaced


class Remark(IntEnum):
    """What the change's own comments and names say about the source."""

    NONE = 0
    FAULT = 1  # they speak of a fault, and not of whose
    LACK = 2  # they say what the source does not do
    WORKAROUND = 3  # they call the change a workaround
    BLAME = 4  # they say that the source is wrong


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
    remark: Remark = Remark.NONE
    mirrors: bool = False  # it takes back a step of the owner's function

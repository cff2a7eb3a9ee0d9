"""A rework: a place where a change alters the use of another role's value."""

from enum import IntEnum, StrEnum
from typing import NamedTuple

COPY = "is a changed copy of"
BUILDS_ON = "builds on"  # the kind of a mere call, which counts only if the function is broken


class Origin(NamedTuple):
    """A name that a file offers; the whole module when `symbol` is empty."""

    file: str
    symbol: str = ""

    @property
    def is_route(self) -> bool:
        """An address that the file serves."""
        return self.symbol.startswith("/")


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


class Hint(StrEnum):
    """What else the code shows about a rework."""

    ADDS = "adds"  # it is more logic, on top of the role's own
    OWN_GAP = "own gap"  # the role's code showed that it lacked this
    SLIP = "slip"  # it puts right a name or an operator, and adds nothing
    PROMISED = "promised"  # the owner's documentation has this step, and its code has not
    SAME_TEXT = "same text"  # it repairs the value at a separator that the owner deals with
    CLAIM = "claim"  # a comment on it says what the owner does, and the owner does not say so


class Health(IntEnum):
    """What the owner's own tests say of a function."""

    PASSING = 0  # some use it, and they pass, or fail because of another function
    UNCLEAR = 1  # none uses it, or too few of those fail
    BROKEN = 2  # a failing test is called after it, or the failures single it out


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
    hints: tuple[Hint, ...] = ()

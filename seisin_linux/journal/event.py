"""The event: one denial, or one gap in what was seen."""

from typing import Final, NamedTuple

from ..base.terms import Action, Disposition, Kind, Reason, Witness

LOST: Final = "lost"


class Event(NamedTuple):
    """Paths hold bytes that are not UTF-8 as `os.fsdecode` does."""

    at: int  # milliseconds since the epoch
    run: str
    role: str
    policy: str
    source: Witness
    verdict: Disposition | None  # None in a gap
    kind: Kind
    action: Action | None = None
    syscall: str | None = None
    errno: str | None = None
    target: str | None = None
    other: str | None = None
    owners: tuple[str, ...] = ()
    reason: Reason | None = None
    pid: int | None = None
    comm: str | None = None
    count: int = 1  # type: ignore[assignment]  # the contract's name hides tuple.count
    seq: int = 0  # given by the journal

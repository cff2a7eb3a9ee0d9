"""The event: one denial, or one gap in what was seen."""

from typing import NamedTuple

LOST = "lost"


class Event(NamedTuple):
    """Paths hold bytes that are not UTF-8 as `os.fsdecode` does."""

    at: int  # milliseconds since the epoch
    run: str
    role: str
    policy: str
    source: str  # kernel, broker, proxy or hook
    verdict: str | None  # denied or observed; None in a gap
    kind: str  # file, key, network, socket, signal, tool or lost
    action: str | None = None
    syscall: str | None = None
    errno: str | None = None
    target: str | None = None
    other: str | None = None
    owners: tuple[str, ...] = ()
    reason: str | None = None
    pid: int | None = None
    comm: str | None = None
    count: int = 1  # type: ignore[assignment]  # the contract's name hides tuple.count
    seq: int = 0  # given by the journal

"""What every tracer offers: a stream of denied calls, and a count of those that it lost."""

from typing import NamedTuple, Protocol

from ..base.terms import Action, Kind


class Denial(NamedTuple):
    """One denied call, or `count` identical ones. Paths hold bytes as `os.fsdecode` does."""

    at: int  # milliseconds since the epoch
    kind: Kind
    action: Action
    syscall: str
    errno: str
    path: str  # a real absolute path; host:port; a socket's path or @name; a signal's target pid
    other: str | None  # the destination of a rename or link, whose source is `path`
    pid: int  # as numbered in the supervisor's pid namespace
    tid: int
    comm: str
    count: int  # type: ignore[assignment]  # the event's name hides tuple.count
    certain: bool  # Landlock said so itself; otherwise only the policy can tell


class TracerGone(Exception):
    """The tracer service went away: from here on nothing is watching."""


class Tracer(Protocol):
    name: str  # ebpf or bcc
    exact: bool  # attached to Landlock's own tracepoints
    sees: frozenset[Kind]  # the kinds of denial that it reports

    @property
    def is_behind(self) -> bool:
        """True while `drain` may have something that `fileno` does not show."""

    @property
    def waiting(self) -> int:
        """How many records have left the kernel, and are not yet drained."""

    def overflow_into(self, folder: str) -> None:
        """In a storm, keep records in a nameless file there until they are drained."""

    def watch(self, pid: int) -> None:
        """Trace this descendant, which has not yet started its command, and all that it starts."""

    def fileno(self) -> int:
        """Readable when `drain` has something."""

    def drain(self) -> list[Denial]:
        """A bounded batch, without waiting. Empty means that nothing was left at the call."""

    def lost(self) -> int:
        """How many denials found no room since the last call."""

    def close(self) -> None: ...

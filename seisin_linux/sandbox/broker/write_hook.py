"""What the broker tells of each write that it has allowed, just before the write happens.

The hook has no say: the call goes on whatever it does, and may still fail in the kernel. Paths
are absolute and real. `seisin_linux.changes` overrides these methods to keep what a run replaces.
"""

from collections.abc import Callable
from enum import IntEnum

from ..seccomp import ENTRY_CALLS, WRITE_FLAGS
from .call import Call


class Effect(IntEnum):
    """What a call may do at a path. Mirrored in native/write_hook.h."""

    ENTRY = 0  # makes the name, removes a folder, or changes a mode, an owner or times
    CONTENT = 1
    REMOVAL = 2  # of a file
    REPLACEMENT = 3  # a rename puts another file there
    NAMING = 4  # a rename or a link gives the file another name


class WriteHook:
    native = 0  # the address of a `write_hook`, which the C shortcut calls in place of `before`

    def before(self, path: str, effect: Effect) -> None:
        pass

    def before_rename(
        self, old: str, new: str, exchange: bool, pause: Callable[[], None] = lambda: None
    ) -> None:
        """A walk of a folder calls `pause` often. Meanwhile the hook may hear of other paths."""

    def before_link(self, old: str | None, new: str) -> None:
        """`old` is None for a file that has no name."""

    def unseen(self) -> None:
        """A call that may write was left to Landlock, as its arguments could not be read."""


def may_write(call: Call) -> bool:
    """By its registers alone."""
    if call.name in ("open", "openat"):
        return bool(call.args[2 if call.name == "openat" else 1] & WRITE_FLAGS)
    return call.name in ENTRY_CALLS

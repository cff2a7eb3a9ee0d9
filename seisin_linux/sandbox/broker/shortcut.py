"""Receives calls, through the C shortcut if it loads.

`native/shortcut.c` is a second broker: it answers frequent calls itself, in folders that this
module has told it about, and returns the rest. Without it a run is only slower.
"""

import ctypes
import fcntl
import os
import struct

from ...linux.features import READ_FILE, WRITE_FILE
from ...linux.syscalls import MACHINE
from ...policy.rules.paths import ancestors
from ..floor import identity_of
from .call import NOTIF_RECV, NOTIFICATION, PATH_MAX
from .gate import Gate, is_special

FLOOR_READS, FLOOR_WRITES, ALL_WRITABLE, SYSTEM, FLOOR_MOVES = 1, 2, 4, 8, 16

_LIBRARY = f"{os.path.dirname(__file__)}/shortcut.{MACHINE}.so"
_ENTRY = struct.Struct("i256s")
_REMEMBERED = 4096
# After this many calls in a row in a folder that is denied whole, the next as many go to Landlock.
_STORM = 32


class Receiver:
    """Plain NOTIF_RECV."""

    def __init__(self, listener: int):
        self.listener = listener
        self.entry: tuple[int, str] | None = None  # of the last call: see `Call`

    def receive(self) -> tuple[int, ...]:
        buffer = bytearray(NOTIFICATION.size)
        fcntl.ioctl(self.listener, NOTIF_RECV, buffer)
        return NOTIFICATION.unpack(buffer)


class Shortcut(Receiver):
    """The library returns a call that it cannot answer, with the path that it resolved. Before we
    wait again, we tell it what we know of that folder, so that it can answer the next call there.
    """

    def __init__(self, library: ctypes.CDLL, listener: int, gate: Gate, system: tuple[str, ...]):
        super().__init__(listener)
        self._gate = gate
        self._library = library
        self._call = ctypes.create_string_buffer(NOTIFICATION.size)
        self._path = ctypes.create_string_buffer(PATH_MAX)
        self._entry = ctypes.create_string_buffer(_ENTRY.size)
        self._seen = {b""}
        self._last, self._repeats = b"", 0
        self._taught: set[tuple[str, int]] = set()
        self._library.shortcut_set_hook(ctypes.c_void_p(gate.hook.native))
        self._teach_names()
        for folder in system:
            self._teach(folder.rstrip("/"), SYSTEM)
        moves = FLOOR_MOVES if gate.plan.features.refer else 0
        for folder, identity in gate.floor.folders.items():
            self._teach(folder, FLOOR_READS | FLOOR_WRITES | ALL_WRITABLE | moves, identity)

    def receive(self) -> tuple[int, ...]:
        if self._gate.base_filters is not None:
            self._library.shortcut_stop_serving()
        if (path := self._path.value) not in self._seen:
            if len(self._seen) > _REMEMBERED:
                self._seen = {b""}
            self._seen.add(path)
            self._learn(os.fsdecode(path))
        self._repeats = self._repeats + 1 if path == self._last else 0
        self._last = path
        if path and self._repeats >= _STORM:
            self._leave_to_landlock(path)
        serve = self._library.shortcut_serve
        if code := -serve(self.listener, self._call, self._path, self._entry):
            raise OSError(code, os.strerror(code))
        folder, name = _ENTRY.unpack(self._entry)
        self.entry = (folder, os.fsdecode(name[: name.index(0)])) if folder >= 0 else None
        return NOTIFICATION.unpack(self._call)

    def _teach_names(self) -> None:
        """In a live run the floor covers no territory, so a changed policy needs no second call."""
        names = ("", *self._gate.rules.protected_names.first_segments, "")
        self._names = ctypes.create_string_buffer(os.fsencode("/".join(names)))
        words = (f"{word}/" for word in self._gate.rules.hiding_words)
        self._words = ctypes.create_string_buffer(os.fsencode("".join(words)))
        self._library.shortcut_set_names(self._names, self._words)

    def _learn(self, path: str) -> None:
        gate = self._gate
        if not path.startswith("/"):
            return
        if gate.plan.trap_reads and (rule := gate.floor.rule_over(path, READ_FILE)):
            self._teach(rule[0], FLOOR_READS, rule[1])
        if gate.plan.mode.live or is_special(f"{path}/"):  # the library never forgets
            return
        widest = None
        for folder in (path, *ancestors(path)):
            if not gate.rules.writes_all_of(folder):
                break
            widest = folder
        if widest and os.path.isdir(widest):
            self._teach(widest, ALL_WRITABLE)

    def _leave_to_landlock(self, path: bytes) -> None:
        """If the policy denies this whole folder and eBPF watches, Python would only continue each
        open for writing. Let the shortcut do that."""
        gate, folder = self._gate, os.fsdecode(path)
        mode = gate.plan.mode
        plain = gate.kernel_sees("file") and not (mode.live or mode.observe) and folder[0] == "/"
        is_shut = not (gate.rules.may_write_in(folder) or gate.temporaries.folder_around(folder))
        if not (plain and is_shut) or not (identity := identity_of(folder)):
            self._repeats = 0
        elif not gate.floor.reaches(folder, WRITE_FILE):
            self._library.shortcut_leave_to_landlock(path, _STORM, *map(ctypes.c_ulong, identity))

    def _teach(self, path: str, flags: int, identity: tuple[int, int] = (0, 0)) -> None:
        if (path, flags) not in self._taught:
            self._taught.add((path, flags))
            self._library.shortcut_learn(os.fsencode(path), flags, *map(ctypes.c_ulong, identity))


def load_library() -> ctypes.CDLL:
    """Raises OSError, which says why, if runs must do without it."""
    if os.environ.get("SEISIN_SHORTCUT") == "0":
        raise OSError("SEISIN_SHORTCUT=0 switches it off")
    return ctypes.CDLL(_LIBRARY)


def receiver_for(listener: int, gate: Gate, system: tuple[str, ...]) -> Receiver:
    try:
        library = load_library()
    except OSError:
        return Receiver(listener)  # `doctor` says why
    return Shortcut(library, listener, gate, system)

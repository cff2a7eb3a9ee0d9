"""The broker's write hook. native/keep.c takes the notes; renames and links are spelt out here."""

import ctypes
import os
import threading
from collections.abc import Callable

from ..linux import raw
from ..sandbox.broker.write_hook import Effect, WriteHook
from .notes import MISSED, read_missed, read_notes
from .scope import RecordScope
from .states import is_overlay, library
from .store import MIB, Record

LARGEST_COPY = 256 * MIB
MAX_PATHS = 250_000
MAX_NOTES = 256 * MIB

_RECORDED, _IGNORED = -1, -2
_MAX_GENERATED = 1024
_LISTING = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_Classify = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)
_Records = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)


class _Keeping(ctypes.Structure):
    _fields_ = (
        ("root", ctypes.c_char_p),
        ("classify", _Classify),
        ("records", _Records),
        *((name, ctypes.c_int) for name in ("notes", "old", "removed", "wake")),
        *((name, ctypes.c_uint64) for name in ("room", "largest_copy", "max_paths", "max_notes")),
        ("missed", ctypes.c_uint64),
        ("by_device", ctypes.c_uint32),
        ("round", ctypes.c_uint32),
        ("generated", ctypes.c_uint32 * _MAX_GENERATED),
    )


class KeepingHook(WriteHook):
    """A process has one at a time. It goes on from where the record's notes end."""

    def __init__(self, record: Record, scope: RecordScope, cap: int):
        self._scope, self._library = scope, library()
        self._inside = f"{record.header.root}/"
        self._counted: dict[str, int] = {}
        self.moving = threading.RLock()  # held while a rename is noted, which can take seconds
        os.makedirs(record.file("removed"), 0o700, exist_ok=True)
        notes = os.open(record.file("notes"), os.O_WRONLY | os.O_CREAT, 0o600)
        os.ftruncate(notes, max((note.end for note in read_notes(record)), default=MISSED.size))
        missed = read_missed(record)
        os.pwrite(notes, MISSED.pack(missed), 0)  # the count must have its place on a full disk
        self.wake = os.eventfd(0)  # readable after a round's first note
        self._shared = _Keeping(
            root=os.fsencode(record.header.root),
            classify=_Classify(self._classify),
            records=_Records(lambda path: scope.records(os.fsdecode(path))),
            notes=notes,
            old=os.open(record.file("old"), os.O_WRONLY | os.O_CREAT, 0o600),
            removed=os.open(record.file("removed"), os.O_PATH),
            wake=self.wake,
            room=cap,
            largest_copy=LARGEST_COPY,
            max_paths=MAX_PATHS,
            max_notes=MAX_NOTES,
            missed=missed,
            by_device=is_overlay(record.header.root),
            round=1,
        )
        self._library.keep_start(ctypes.byref(self._shared))
        self.native = ctypes.cast(self._library.keep_before, ctypes.c_void_p).value or 0

    @property
    def missed(self) -> int:
        return int(self._shared.missed)

    def generated(self) -> dict[str, int]:
        counts = ((name, self._shared.generated[at]) for name, at in self._counted.copy().items())
        return {name: count for name, count in counts if count}

    def next_round(self) -> None:
        """From now on each path gets a note again when it is touched."""
        self._shared.round += 1

    def _classify(self, folder: bytes) -> int:
        path = os.fsdecode(folder)
        if self._scope.ignores(path):
            return _IGNORED
        if (name := self._scope.generated_folder(path)) is None:
            return _RECORDED
        if name not in self._counted and len(self._counted) >= _MAX_GENERATED - 1:
            name = "."
        return self._counted.setdefault(name, len(self._counted))

    def before(self, path: str, effect: Effect, other: str = "") -> None:
        if path.startswith(self._inside):
            self._library.keep_before(os.fsencode(path), -1, b"", int(effect), os.fsencode(other))

    def unseen(self) -> None:
        self._library.keep_miss()

    def before_link(self, old: str | None, new: str) -> None:
        if old:
            self.before(old, Effect.NAMING, new)
        self.before(new, Effect.ENTRY)

    def before_rename(
        self, old: str, new: str, exchange: bool, pause: Callable[[], None] = lambda: None
    ) -> None:
        with self.moving:
            if exchange:
                self._before_move(new, old, pause)
            else:  # a folder cannot replace a file, which must then not be left with a second link
                self.before(new, Effect.REPLACEMENT if os.path.isfile(old) else Effect.CONTENT)
            self._before_move(old, new, pause)

    def _before_move(self, old: str, new: str, pause: Callable[[], None]) -> None:
        """A folder's rename changes every path in it, at both ends."""
        pending = [("", True)]
        while pending:
            inner, may_be_folder = pending.pop()
            pause()
            self.before(old + inner, Effect.NAMING, new + inner)
            self.before(new + inner, Effect.ENTRY)
            if may_be_folder and any(self._scope.records_in(top + inner) for top in (old, new)):
                pending += ((f"{inner}/{name}", deep) for name, deep in self._list(old + inner))

    def _list(self, folder: str) -> list[tuple[str, bool]]:
        try:
            fd = raw.openat2(raw.AT_FDCWD, folder, _LISTING, raw.RESOLVE_NO_SYMLINKS)
            try:
                with os.scandir(fd) as entries:
                    return [(e.name, e.is_dir(follow_symlinks=False)) for e in entries]
            finally:
                os.close(fd)
        except (NotADirectoryError, FileNotFoundError):
            return []
        except OSError:
            self.unseen()
            return []

"""Sums over the whole journal, which are carried on from the row where they were left.

A sum is kept in a file `journal.cache-NAME`, with the number and hash of its last row. The file is
disposable: unless it is whole, and that row and all before it are still in the journal, the sum is
made anew.
"""

import json
import os
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from sqlite3 import Connection
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from .. import __version__
from ..base.errors import Refusal
from ..base.files import read_limited, write_atomically
from . import chain, folder
from .event import Event
from .reading import is_inside_run, reading
from .selection import Filter, Selection

WORTH_SAVING = 5_000  # rows; fewer are read in a moment
_MAX_BYTES = 64 << 20
_DAMAGE = ValueError, TypeError, LookupError, AttributeError, RecursionError


class Sum(Protocol):
    def add(self, events: Iterable[Event]) -> object: ...

    def saved(self) -> object:
        """As JSON can hold it."""

    def restore(self, saved: Any) -> None: ...


S = TypeVar("S", bound=Sum)


class Span(NamedTuple):
    """The rows that a journal held at one time."""

    pruned: int
    end: int
    hash: str  # of the last, and so of all

    @classmethod
    def of(cls, db: Connection) -> "Span":
        return cls(Selection(db, Filter()).last_pruned(), *chain.head(db))

    def leads_to(self, now: "Span", db: Connection) -> bool:
        """Have rows only been added since?"""
        return self.pruned == now.pruned and chain.hash_of(db, self.end) == self.hash


class Running(Generic[S]):
    """The sum of the events that a filter keeps."""

    def __init__(self, state_dir: str, name: str, empty: Callable[[], S], filter: Filter):
        self._state_dir, self._name, self._empty, self._filter = state_dir, name, empty, filter
        self._known: tuple[Span, S] | None = None
        self._saved_at = 0

    def total(self) -> S:
        known, self._known = self._known, None  # a fault may leave it half added
        with reading(self._state_dir) as db:
            if not db:
                return self._empty()
            now = Span.of(db)
            if known and known[0].leads_to(now, db):
                after, total = known[0].end, known[1]
            else:
                after, total = self._from_file(db, now)
                self._saved_at = after
            total.add(Selection(db, self._filter).events(after, now.end))
        if now.end - self._saved_at >= WORTH_SAVING:
            save(self._state_dir, self._name, [now, total.saved()])
            self._saved_at = now.end
        self._known = now, total
        return total

    def _from_file(self, db: Connection, now: Span) -> tuple[int, S]:
        with suppress(OverflowError, *_DAMAGE):
            (pruned, end, digest), saved = load(self._state_dir, self._name)
            span = Span(int(pruned), int(end), str(digest))
            if span.end <= now.end and span.leads_to(now, db):
                total = self._empty()
                total.restore(saved)
                return span.end, total
        return now.pruned, self._empty()


def load(state_dir: str, name: str) -> Any:
    """None unless this version saved it for this journal, and it is as it was saved."""
    with suppress(Refusal, *_DAMAGE):
        head, _, body = read_limited(_path(state_dir, name), _MAX_BYTES).partition(b"\n")
        return json.loads(body) if head == _head(state_dir, body) else None
    return None


def save(state_dir: str, name: str, value: object) -> None:
    if is_inside_run():
        return  # it would be denied, and journalled
    body = json.dumps(value, separators=(",", ":")).encode()
    with suppress(OSError):
        # Root's file in a user's folder would be of no use to that user.
        if len(body) < _MAX_BYTES and os.stat(state_dir).st_uid == os.geteuid():
            write_atomically(
                _path(state_dir, name), b"%b\n%b" % (_head(state_dir, body), body), 0o600
            )


def forget_all(state_dir: str) -> None:
    """After a prune, or they would keep the names that it removed."""
    for name in os.listdir(state_dir):
        if name.startswith(folder.CACHE):
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(state_dir, name))


def _path(state_dir: str, name: str) -> str:
    return os.path.join(state_dir, folder.CACHE + name)


def _head(state_dir: str, body: bytes) -> bytes:
    """With the journal's inode, which a cache that a checkout brings cannot know."""
    return f"{__version__} {folder.identity(state_dir)} {zlib.crc32(body)}".encode()

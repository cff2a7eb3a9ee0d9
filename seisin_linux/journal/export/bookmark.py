"""Where `export -f` stopped, kept in a small file that one exporter at a time may hold."""

import fcntl
import json
import os
from hashlib import sha256
from typing import NamedTuple

from ...base.errors import Refusal
from .. import folder

_VERSION = 1
_SIZE = 256  # always written whole, in one call, so that a kill cannot leave half of it


class Position(NamedTuple):
    seq: int = 0  # every row up to this one is delivered
    hash: str = ""  # that row's: it tells this journal from one that replaced it
    # While a file is being added to: its inode, and its sizes before and after.
    writing: tuple[int, ...] = ()
    since: int | None = None  # what --since meant at the first start


def default_path(state_dir: str, name: str) -> str:
    folder.prepare(state_dir)
    return os.path.join(state_dir, f"export-{sha256(ascii(name).encode()).hexdigest()[:16]}.json")


class Bookmark:
    def __init__(self, path: str, *, restart: bool):
        self._fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            fix = "stop that one, or give this one its own --bookmark FILE"
            raise Refusal("the same export is already running", fix, file=path) from None
        self.place = self._read(path)
        if restart:
            self.save(Position())

    def _read(self, path: str) -> Position:
        if not (text := os.read(self._fd, _SIZE)):
            return Position()
        try:
            saved = json.loads(text)
            if saved["v"] == _VERSION:
                writing, since = tuple(map(int, saved["writing"])), saved.get("since")
                return Position(int(saved["seq"]), saved["hash"], writing, since and int(since))
        except (ValueError, TypeError, KeyError, OverflowError):
            pass
        cause = "this is not a bookmark that this version can read"
        raise Refusal(cause, "name another --bookmark, or remove it to start again", file=path)

    def save(self, place: Position) -> None:
        text = json.dumps({"v": _VERSION, **place._asdict()})
        os.pwrite(self._fd, f"{text:<{_SIZE - 1}}\n".encode(), 0)
        self.place = place

    def close(self) -> None:
        os.close(self._fd)

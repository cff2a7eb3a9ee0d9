"""Files that this run made under a temporary name, in order to save one that it may write."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain

from ...policy.rules.verdict import IN_PLACE, Rules, Verdict
from .resolve import Place

MAX_HELD = 1024
_DESCRIPTORS = range(3, 64)  # where sed's input is looked for
_OPEN_TO_TEMPORARIES = ("owned", "unowned", "outside", "narrowed")


class Temporaries:
    def __init__(
        self, leave: Callable[[str, os.stat_result | None, str], None], meant: dict[str, str]
    ):
        self._meant = meant  # the file behind each denied random name, for whoever journals it
        self._held: dict[str, tuple[int, int]] = {}
        self._leave = leave  # told the path, the file and its former name, for the run's end

    def holds(self, place: Place) -> bool:
        info = place.info
        return info is not None and self._held.get(place.path) == (info.st_dev, info.st_ino)

    def may_make(self, rules: Rules, place: Place, verdict: Verdict) -> bool:
        if place.info or verdict.reason not in _OPEN_TO_TEMPORARIES or len(self._held) >= MAX_HELD:
            return False
        real = rules.stands_for(place.path)
        if real:
            return _is_writable_file(rules, real)
        files = chain(rules.files_named_in(place.above), _files_in(place.above))
        return real is not None and any(_is_writable_file(rules, path) for path in files)

    def note_denied(self, rules: Rules, place: Place, tid: int) -> None:
        """The name does not tell what `sed -i` is saving. While it waits, its descriptors do."""
        if place.name.startswith(IN_PLACE) and rules.stands_for(place.path) == "":
            beside = {path for path in _open_files(tid) if os.path.dirname(path) == place.above}
            if len(self._meant) >= MAX_HELD:
                self._meant.clear()
            if len(beside) == 1:
                self._meant[place.path] = beside.pop()

    def add(self, path: str, info: os.stat_result, former: str = "") -> None:
        self._held[path] = info.st_dev, info.st_ino
        self._leave(path, info, former)

    def drop(self, path: str) -> None:
        if self._held.pop(path, None):
            self._leave(path, None, "")


def _is_writable_file(rules: Rules, path: str) -> bool:
    return rules.judge("write", path).allowed and not os.path.isdir(path)


def _open_files(tid: int) -> Iterator[str]:
    for fd in _DESCRIPTORS:
        with suppress(OSError):
            yield os.readlink(f"/proc/{tid}/fd/{fd}")


def _files_in(folder: str) -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from (entry.path for entry in entries if entry.is_file(follow_symlinks=False))

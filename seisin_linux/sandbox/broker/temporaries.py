"""Files and folders that this run made under a temporary name, to save what it may write.

`policy/rules/temporary.py` says which names are temporary. Such a name may be made if it is free
and the role may write what it stands for. The run then holds it: it may write it, and rename it
onto a path that it may write. What it still holds at its end is removed.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Protocol

from ...policy.rules.paths import within
from ...policy.rules.temporary import TemporaryName, read_name
from ...policy.rules.verdict import IN_PLACE, Rules, Verdict
from ..floor import Identity, identity_of
from .resolve import Place

MAX_HELD = 1024
_DESCRIPTORS = range(3, 64)  # where sed's input is looked for
OPEN_TO_TEMPORARIES = ("owned", "unowned", "outside", "narrowed")


class Leave(Protocol):
    """Notes what to remove at the run's end, in a list that outlasts a killed supervisor."""

    def __call__(
        self, path: str, info: os.stat_result | None, former: str = "", *, whole: bool = False
    ) -> None: ...


class _Folder(NamedTuple):
    identity: Identity
    destinations: tuple[str, ...]  # where what it holds may be going


class Temporaries:
    def __init__(self, leave: Leave, meant: dict[str, str]):
        self._meant = meant  # the file behind each denied random name, for whoever journals it
        self._held: dict[str, Identity] = {}
        self._folders: dict[str, _Folder] = {}
        self._leave = leave

    def holds(self, place: Place) -> bool:
        info = place.info
        return info is not None and self._held.get(place.path) == (info.st_dev, info.st_ino)

    def folder_around(self, path: str) -> str | None:
        """The temporary folder that is this path, or holds it."""
        return next((folder for folder in self._folders if within(path, folder)), None)

    def may_hold(self, rules: Rules, path: str, verdict: Verdict) -> bool:
        """A temporary folder may hold what the role could write where that is going."""
        folder = self.folder_around(path)
        if folder is None or verdict.reason not in OPEN_TO_TEMPORARIES:
            return False
        identity, destinations = self._folders[folder]
        inner = path[len(folder) :]
        return identity_of(folder) == identity and any(
            rules.judge("write", destination + inner).allowed for destination in destinations
        )

    def may_make_file(self, rules: Rules, place: Place, verdict: Verdict, private: bool) -> bool:
        """`private`: it is made exclusively and for its owner alone, as mkstemp(3) does it."""
        if not rules.may_write_in(place.above):
            return False  # whatever the name stands for lies beside it
        name = read_name(rules, place.path)
        if not name or not self._has_room_for(place, verdict):
            return False
        if any(_is_writable_file(rules, real) for real in name.reals):
            return True
        if not (name.anywhere or (private and name.if_private)):
            return False
        return any(_suits(name, place.name, own) for own in writable_in(rules, place.above))

    def destinations(
        self, rules: Rules, place: Place, verdict: Verdict, private: bool
    ) -> tuple[str, ...]:
        """Where the contents of a new temporary folder could go. Empty if it may not be made."""
        name = read_name(rules, place.path, folder=True)
        if not name or not self._has_room_for(place, verdict):
            return ()
        if named := tuple(real for real in name.reals if is_writable_folder(rules, real)):
            return named
        if not (name.anywhere or (private and name.if_private)):
            return ()
        own = list(writable_in(rules, place.above))
        return (place.above, *(p for p in own if is_writable_folder(rules, p))) if own else ()

    def _has_room_for(self, place: Place, verdict: Verdict) -> bool:
        is_open = not place.info and verdict.reason in OPEN_TO_TEMPORARIES
        return is_open and len(self._held) < MAX_HELD

    def note_denied(self, rules: Rules, place: Place, tid: int) -> None:
        """The name does not tell what `sed -i` is saving. While it waits, its descriptors do."""
        if place.name.startswith(IN_PLACE) and rules.stands_for(place.path) == "":
            beside = {path for path in _open_files(tid) if os.path.dirname(path) == place.above}
            if len(self._meant) >= MAX_HELD:
                self._meant.clear()
            if len(beside) == 1:
                self._meant[place.path] = beside.pop()

    def add(
        self,
        place: Place,
        info: os.stat_result | None = None,
        former: str = "",
        destinations: tuple[str, ...] = (),
    ) -> None:
        """Hold what was just made there. `former` is the name to give back to a moved file."""
        info = info or os.lstat(place.name, dir_fd=place.fd)
        self._held[place.path] = identity = info.st_dev, info.st_ino
        if destinations:
            self._folders[place.path] = _Folder(identity, destinations)
        self._leave(place.path, info, former, whole=stat.S_ISDIR(info.st_mode))

    def drop(self, path: str) -> None:
        if self._held.pop(path, None):
            self._folders.pop(path, None)
            self._leave(path, None)

    def left(self) -> list[str]:
        """What the run still holds."""
        return [path for path, held in list(self._held.items()) if identity_of(path) == held]


def writable_in(rules: Rules, folder: str) -> Iterator[str]:
    """The entries of a folder that the role may write, and those that a grant would let it make."""
    root = rules.context.root
    is_inside = within(folder, root)  # a grant of /tmp must not open `/` to temporary names
    for path in rules.named_in(folder):
        verdict = rules.judge("write", path)
        # A pattern such as `**/dist/**` fits every folder, so it counts only at the root.
        is_its_own = verdict.reason in ("territory", "profile") or folder == root
        if verdict.allowed and is_its_own and (is_inside or not os.path.isdir(path)):
            yield path
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            counts = entry.is_file(follow_symlinks=False) or is_inside
            if counts and rules.judge("write", entry.path).allowed:
                yield entry.path


def _suits(name: TemporaryName, text: str, own: str) -> bool:
    """Some programs load every file that matches `*.go` or `test_*.py`. So a name with an extension
    is allowed only if such a pattern would as well match `own`, a file that the role may write."""
    if not name.extension:
        return True
    stem = os.path.basename(own).removesuffix(name.extension)
    prefixes = (".", "tmp", "temp", f"{stem}.", f"{stem}-")
    return own.endswith(name.extension) and text.startswith(prefixes)


def _is_writable_file(rules: Rules, path: str) -> bool:
    return rules.judge("write", path).allowed and not os.path.isdir(path)


def is_writable_folder(rules: Rules, path: str) -> bool:
    inside = rules.judge("write", path).allowed and rules.judge("write", f"{path}/x").allowed
    return inside and not os.path.isfile(path)


def _open_files(tid: int) -> Iterator[str]:
    for fd in _DESCRIPTORS:
        with suppress(OSError):
            yield os.readlink(f"/proc/{tid}/fd/{fd}")

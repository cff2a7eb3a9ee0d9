"""Throw-away copies of the repository: the base, with some edits laid over it."""

import math
import os
import stat
import time
from collections.abc import Iterable
from functools import cached_property
from types import TracebackType
from typing import Self

from ..base.errors import Refusal
from ..base.text import printable
from . import git
from .change import Blob, Change, Edits
from .dependencies import Dependencies, within
from .selection import CopyPlan, select
from .workspace import Workspace, remove

MAX_COPIED = 50_000
# Not /tmp: other runs can write there, and could swap a folder of the copy for a link.
_PLACE = "/var/tmp"
_PLACE_VARIABLE = "SEISIN_COPY_DIR"


class Overrun(Exception):
    """The tests passed a limit of time or output."""

    def __init__(self, cause: str, output: str = ""):
        super().__init__(cause)
        self.output = output


def seconds_until(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise Overrun("do not end within the time limit")
    return left


class Copies:
    """One folder that holds the base's files, and `tree`, which is rebuilt for each trial.

    `tree` always has the same path, so that test names which hold it can be compared. `cache`
    lasts from trial to trial, so that a compiler builds the dependencies once.
    """

    def __init__(self, change: Change, room: int = MAX_COPIED):
        self.change = change
        place = os.path.realpath(os.environ.get(_PLACE_VARIABLE) or _PLACE)
        try:
            self.workspace = Workspace(place)
        except OSError as error:
            raise _no_room(place, error) from None
        self.folder = self.workspace.folder
        self.writable = os.path.join(self.folder, "work")
        self.cache = os.path.join(self.folder, "cache")
        self.tree = os.path.join(self.writable, "tree")
        self.root = os.path.normpath(os.path.join(self.tree, change.prefix))
        self._store = os.path.join(self.folder, "base")
        self._exported: set[str] = set()
        self._needed = {*change.edits, os.path.normpath(f"{change.prefix}/seisin.toml")}
        self._room = room
        self._selection: CopyPlan | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        self.workspace.close()

    @cached_property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.change)

    @property
    def selection(self) -> CopyPlan:
        self._selection = self._selection or select(self.change.base, self._needed, self._room)
        return self._selection

    @property
    def is_partial(self) -> bool:
        return bool(self._selection and self._selection.linked)

    def need(self, paths: Iterable[str]) -> None:
        """Have these files copied, however large the repository is."""
        if more := set(paths) - self._needed:
            self._needed |= more
            self._selection = None

    def build(self, edits: Edits, deadline: float = math.inf) -> None:
        self.need(edits)
        try:
            self._export(deadline)
            remove(self.writable)
            os.makedirs(self.root)
            os.makedirs(self.cache, exist_ok=True)
            self._fill(edits, deadline)
        except OSError as error:
            raise _no_room(self.folder, error) from None

    def _export(self, deadline: float) -> None:
        os.makedirs(self._store, exist_ok=True)
        entries = map(self.change.base.__getitem__, self.selection.copied)
        names = list({e.id for e in entries if e.mode != git.SUBMODULE} - self._exported)
        for name, data in zip(names, git.blobs(self.change.top, names), strict=True):
            seconds_until(deadline)
            with open(os.path.join(self._store, name), "wb") as file:
                file.write(data)
            self._exported.add(name)

    def _fill(self, edits: Edits, deadline: float) -> None:
        """Links come last, and none is made beneath another: so nothing is written through one."""
        links = {path: self.change.absolute(path) for path in self.selection.linked}
        for path in [*edits, *(path for path in self.selection.copied if path not in edits)]:
            seconds_until(deadline)
            blob = edits[path] if path in edits else self._stored(path)
            if blob and blob.mode == git.LINK:
                links[path] = self._inward(os.fsdecode(blob.data))
            elif blob and (place := self._place(path)):
                mode = 0o755 if blob.mode == git.PROGRAM else 0o644
                with open(os.open(place, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                    file.write(blob.data)
        for path, target in sorted((self.dependencies.links(self.tree) | links).items()):
            seconds_until(deadline)
            if target and "\0" not in target and (place := self._place(path)):
                os.symlink(target, place)

    def _stored(self, path: str) -> Blob | None:
        entry = self.change.base[path]
        if entry.mode == git.SUBMODULE:
            return None
        with open(os.path.join(self._store, entry.id), "rb") as file:
            return Blob(entry.mode, file.read())

    def _inward(self, target: str) -> str:
        inside = within(self.change.top, target)
        return target if inside is None else os.path.join(self.tree, inside)

    def _place(self, path: str) -> str | None:
        """Make the folders above `path`. None if it is taken, or lies beneath a file or link."""
        *folders, name = path.split("/")
        at = self.tree
        for folder in folders:
            at = os.path.join(at, folder)
            try:
                if not stat.S_ISDIR(os.lstat(at).st_mode):
                    return None
            except FileNotFoundError:
                os.mkdir(at)
        place = os.path.join(at, name)
        return None if os.path.lexists(place) else place


def _no_room(place: str, error: OSError) -> Refusal:
    cause = f"cannot make a copy of the repository here: {error.strerror}"
    fix = f"make room, or set {_PLACE_VARIABLE} to a folder that no role can write"
    return Refusal(cause, fix, file=printable(place))

"""Throw-away copies of the repository: the base, with some edits laid over it."""

import contextlib
import os
import shutil
import stat
import tempfile
from types import TracebackType
from typing import Self

from ..base.errors import Refusal
from ..base.text import printable
from . import git
from .change import Blob, Change, Edits
from .dependencies import Dependencies, within

# Not /tmp: other runs can write there, and could swap a folder of the copy for a link.
_PLACE = "/var/tmp"
_PLACE_VARIABLE = "SEISIN_COPY_DIR"


class Copies:
    """One folder that holds the base's files, and `tree`, which is rebuilt for each trial.

    `tree` always has the same path, so that test names which hold it can be compared.
    """

    def __init__(self, change: Change):
        self.change = change
        self.dependencies = Dependencies(change)
        place = os.path.realpath(os.environ.get(_PLACE_VARIABLE) or _PLACE)
        try:
            self.folder = tempfile.mkdtemp(prefix="seisin-compensation-", dir=place)
        except OSError as error:
            raise _no_room(place, error) from None
        self.writable = os.path.join(self.folder, "work")
        self.tree = os.path.join(self.writable, "tree")
        self.root = os.path.normpath(os.path.join(self.tree, change.prefix))
        self._store = os.path.join(self.folder, "base")

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        _remove(self.folder)

    def build(self, edits: Edits) -> None:
        try:
            if not os.path.isdir(self._store):
                self._export()
            _remove(self.writable)
            os.makedirs(self.root)
            self._fill(edits)
        except OSError as error:
            raise _no_room(self.folder, error) from None

    def _export(self) -> None:
        os.mkdir(self._store)
        names = list({e.id for e in self.change.base.values() if e.mode != git.SUBMODULE})
        for name, data in zip(names, git.blobs(self.change.top, names), strict=True):
            with open(os.path.join(self._store, name), "wb") as file:
                file.write(data)

    def _fill(self, edits: Edits) -> None:
        """Links come last, and none is made beneath another: so nothing is written through one."""
        links = {}
        for path in [*edits, *sorted(self.change.base.keys() - edits.keys())]:
            blob = edits[path] if path in edits else self._stored(path)
            if blob and blob.mode == git.LINK:
                links[path] = self._inward(os.fsdecode(blob.data))
            elif blob and (place := self._place(path)):
                mode = 0o755 if blob.mode == git.PROGRAM else 0o644
                with open(os.open(place, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                    file.write(blob.data)
        for path, target in (self.dependencies.links(self.tree) | links).items():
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


def _remove(folder: str) -> None:
    """Tests may leave folders that their owner can neither list nor empty."""
    shutil.rmtree(folder, ignore_errors=True)
    pending = [folder]
    while pending:
        with contextlib.suppress(OSError):
            if stat.S_ISDIR(os.lstat(path := pending.pop()).st_mode):
                os.chmod(path, 0o700)
                pending += [entry.path for entry in os.scandir(path)]
    shutil.rmtree(folder, ignore_errors=True)

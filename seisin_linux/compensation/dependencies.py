"""Installed packages, which git ignores. A copy links to them, and tests cannot write them."""

import contextlib
import glob
import os
from collections.abc import Iterator

from ..base.errors import Refusal
from ..base.files import read_text
from . import git
from .change import Change

_FOLDERS = {"vendor", "bower_components", "__pypackages__", ".yarn", ".pnp.cjs", ".pnp.loader.mjs"}
_CACHES = {".cache", ".vite", ".vite-temp", ".vitest", ".tmp"}
_MAX_PATH_FILE = 2**20


def within(folder: str, path: str) -> str | None:
    """`path` relative to `folder`, if it is absolute and lies there."""
    path = os.path.normpath(path)
    return os.path.relpath(path, folder) if f"{path}/".startswith(f"{folder}/") else None


class Dependencies:
    def __init__(self, change: Change):
        self._top = change.top
        ignored = [path for path in git.ignored(change.top) if not change.is_hidden(path)]
        self._modules = [path for path in ignored if os.path.basename(path) == "node_modules"]
        self._environments = [
            path for path in ignored if os.path.isfile(f"{change.absolute(path)}/pyvenv.cfg")
        ]
        self._whole = [
            *self._environments,
            *(path for path in ignored if os.path.basename(path) in _FOLDERS),
            *change.base.submodules(),
        ]

    def links(self, tree: str) -> dict[str, str]:
        """Each link's path in the copy, and its target.

        Node's packages are linked one by one: a workspace's own package is a link into the
        repository, and must lead into the copy, or the tests would never see the fix.
        """
        found = {path: os.path.join(self._top, path) for path in self._whole}
        for folder in self._modules:
            for path in self._packages(folder):
                original = os.path.join(self._top, path)
                source = self._source(original)
                found[path] = original if source is None else os.path.join(tree, source)
        return found

    def python_path(self, tree: str) -> list[str]:
        """Where the copy holds what an editable install would import from the repository."""
        found = []
        for environment in self._environments:
            packages = glob.escape(f"{self._top}/{environment}") + "/lib/*/site-packages"
            for file in sorted(glob.glob(f"{packages}/*.pth")):
                with contextlib.suppress(Refusal):
                    for line in read_text(file, _MAX_PATH_FILE).splitlines():
                        if line.startswith("import __editable__"):
                            beside = os.path.dirname(environment)
                            found += [beside, os.path.join(beside, "src")]
                        elif line.startswith("/") and (source := self._source(line)):
                            found.append(source)
        return [os.path.normpath(os.path.join(tree, path)) for path in found]

    def _source(self, path: str) -> str | None:
        """Where `path` leads among the repository's own files, if it does."""
        inside = within(self._top, os.path.realpath(path))
        installed = (*self._modules, *self._whole)
        if inside is None or any(f"{inside}/".startswith(f"{folder}/") for folder in installed):
            return None
        return inside

    def _packages(self, folder: str) -> Iterator[str]:
        with contextlib.suppress(OSError):
            for name in os.listdir(os.path.join(self._top, folder)):
                if name.startswith("@") and os.path.basename(folder) == "node_modules":
                    yield from self._packages(f"{folder}/{name}")
                elif name not in _CACHES:
                    yield f"{folder}/{name}"

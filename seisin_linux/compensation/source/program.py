"""One version of the repository as parsed modules."""

import posixpath
from collections.abc import Iterable
from typing import NamedTuple

from tree_sitter import Node

from .. import git
from ..change import Edits
from ..rework import Origin
from . import syntax as s
from .imports import ImportResolver, bindings
from .sources import Sources

MAX_MODULES = 60


class Module(NamedTuple):
    path: str
    tree: Node
    names: dict[str, Origin]
    stars: tuple[str, ...]  # files whose every name it takes

    @property
    def imports(self) -> set[str]:
        return {source.file for source in self.names.values()} | set(self.stars)


class Codebase:
    def __init__(self, change: Sources, edits: Edits):
        self.change = change
        self._edits = edits
        removed = {path for path, blob in edits.items() if blob is None}
        self.resolver = ImportResolver((change.base | edits.keys()) - removed, self.read)
        self._modules: dict[str, Module | None] = {}

    @property
    def parsed(self) -> list[str]:
        return [path for path, module in self._modules.items() if module]

    def read(self, path: str) -> bytes:
        blob = self._edits[path] if path in self._edits else self.change.before(path)
        return blob.data if blob and blob.mode != git.LINK else b""

    def module(self, path: str) -> Module | None:
        if path not in self._modules:
            self._modules[path] = self._parse(path)
        return self._modules[path]

    def _parse(self, path: str) -> Module | None:
        if not s.is_parsed(path) or path not in self.resolver.paths:
            return None
        if len(data := self.read(path)) > s.MAX_SOURCE:
            return None
        tree = s.parse(path, data)
        found = list(bindings(self.resolver, path, tree))
        stars = tuple(source.file for name, source in found if name == "*")
        return Module(path, tree, {name: source for name, source in found if name != "*"}, stars)

    def reach(self, paths: Iterable[str]) -> list[str]:
        """These files and all that they import, nearest first."""
        found = list(dict.fromkeys(paths))
        for path in found:
            if len(found) < MAX_MODULES and (module := self.module(path)):
                found += sorted(module.imports - set(found))
        return found

    def imported_by(self, paths: Iterable[str]) -> list[str]:
        return [file for m in filter(None, map(self.module, paths)) for file in sorted(m.imports)]

    def importers(self, paths: list[str], among: Iterable[str]) -> list[str]:
        """Only files that mention one of the names are parsed, and only so many."""
        stems = {posixpath.splitext(path)[0].removesuffix("/index") for path in paths}
        words = {posixpath.basename(stem).encode(errors="replace") for stem in stems}
        likely = [path for path in among if any(map(self.read(path).__contains__, words))]
        modules = filter(None, map(self.module, likely[:MAX_MODULES]))
        return [module.path for module in modules if module.imports.intersection(paths)]

"""One version of the repository as parsed modules."""

import posixpath
import re
from collections.abc import Iterable
from functools import cache, cached_property

from .. import git
from ..change import Edits
from ..rework import Origin
from . import syntax as s
from .imports import FileIndex, ImportResolver, bindings
from .nodes import Node
from .packages import Packages
from .sources import Sources

MAX_MODULES = 60
_MAX_HOPS = 6
_MEMBER = re.compile(r"\b(\w+)\.(\w+)")
_IN_PACKAGES = (".go", ".java", ".rs")
_NAMING = ("variable_declarator", "assignment", "assignment_expression")


class Module:
    def __init__(self, path: str, tree: Node, imported: list[tuple[str, Origin]]):
        self.path, self.tree = path, tree
        self.names = {name: source for name, source in imported if name != "*"}
        # Files whose every name it takes.
        self.stars = tuple(source.file for name, source in imported if name == "*")
        self.imports = {source.file for _, source in imported}

    @cached_property
    def definitions(self) -> dict[str, Node]:
        """What it defines outside functions. A method stands as `Class.name`, and as `.name`."""
        found: dict[str, Node] = {}
        for node in s.outline(self.tree):
            if node.type in s.FUNCTIONS and (name := s.function_name(node)):
                owner = s.class_name(node)
                found |= dict.fromkeys((f"{owner}.{name}", f".{name}") if owner else [name], node)
            elif node.type in s.CLASSES or node.type in _NAMING:
                name = s.last_name(s.field(node, "name", "left"))
                if name and name not in self.names:
                    found.setdefault(name, node)
        return found

    @cached_property
    def lines(self) -> list[str]:
        """By row. The tree starts at the first that is not blank."""
        return [""] * self.tree.row + s.text(self.tree).replace("\r\n", "\n").split("\n")

    @cached_property
    def test_rows(self) -> list[range]:
        return s.test_rows(self.tree)

    def is_test_at(self, row: int) -> bool:
        return any(row in rows for rows in self.test_rows)


class Codebase:
    def __init__(self, change: Sources, edits: Edits, index: FileIndex):
        self.change = change
        self._edits = edits
        removed = {path for path, blob in edits.items() if blob is None}
        self.resolver = ImportResolver((change.base | edits.keys()) - removed, index, self.read)
        self._packages = Packages(self.resolver, change.load)
        self._modules: dict[str, Module | None] = {}
        self.located = cache(self._located)
        self.method = cache(self._method)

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
        if path.endswith(_IN_PACKAGES):
            return Module(path, tree, list(self._packages.bindings(path, tree)))
        return Module(path, tree, list(bindings(self.resolver, path, tree)))

    def definition(self, origin: Origin) -> Node | None:
        module = self.module(origin.file)
        return module.definitions.get(origin.symbol) if module else None

    def _located(self, origin: Origin, hops: int = 0) -> Origin:
        """Where a name is defined, past the files that only pass it on."""
        first, dot, rest = origin.symbol.partition(".")
        module = self.module(origin.file) if first and hops < _MAX_HOPS else None
        if not module or first in module.definitions or origin.symbol in module.definitions:
            return origin
        if source := module.names.get(first):
            symbol = source.symbol + dot + rest if source.symbol else rest
            return self._located(Origin(source.file, symbol), hops + 1)
        further = (self._located(Origin(file, origin.symbol), hops + 1) for file in module.stars)
        return next((each for each in further if self.definition(each)), origin)

    def _method(self, file: str, name: str) -> Origin | None:
        """A method of this name in the file, or else in its package or in what it imports."""
        module = self.module(file)
        near = [file, *self._packages.beside(file), *self.taken_from(module)] if module else []
        self.change.load(near)
        defining = re.compile(rb"(?<![.\w])%b\b" % re.escape(name.encode()))
        for path in (path for path in near if defining.search(self.read(path))):
            if node := self.definition(Origin(path, f".{name}")):
                return Origin(path, f"{s.class_name(node)}.{name}")
        return None

    def taken_from(self, module: Module) -> list[str]:
        """The files that define what it imports, also by way of a module's members."""
        origins = set(module.names.values())
        for holder, member in set(_MEMBER.findall(s.text(module.tree))):
            if (whole := module.names.get(holder)) and not whole.symbol:
                origins.add(whole._replace(symbol=member))
        for star in filter(None, map(self.module, module.stars)):
            used = s.words_in(module.tree.text) & star.names.keys()
            origins |= {star.names[word] for word in used}
        return sorted(module.imports | {self.located(origin).file for origin in origins})

    def reach(self, paths: Iterable[str]) -> list[str]:
        """These files and all that they import, nearest first."""
        found = list(dict.fromkeys(paths))
        for path in found:
            if len(found) < MAX_MODULES and (module := self.module(path)):
                found += sorted(module.imports - set(found))
        return found

    def imported_by(self, paths: Iterable[str]) -> list[str]:
        modules = filter(None, map(self.module, paths))
        return [file for module in modules for file in self.taken_from(module)]

    def importers(self, paths: list[str], among: Iterable[str]) -> list[str]:
        """Only files that mention one of the names are parsed, and only so many."""
        stems = {posixpath.splitext(path)[0].removesuffix("/index") for path in paths}
        words = {posixpath.basename(stem).encode(errors="replace") for stem in stems}
        in_go = [path for path in paths if path.endswith(".go")]
        for module in filter(None, map(self.module, in_go)):  # Go imports no file by its name
            words |= {name.encode() for name in module.definitions if "." not in name}
        likely = [path for path in among if any(map(self.read(path).__contains__, words))]
        modules = filter(None, map(self.module, likely[:MAX_MODULES]))
        return [module.path for module in modules if module.imports.intersection(paths)]

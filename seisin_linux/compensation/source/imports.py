"""Which file of the repository an imported name comes from, in Python and JavaScript."""

import json
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ..rework import Origin
from . import syntax as s
from .nodes import Node

_INDEXES = ("index", "__init__")
_ALIAS = re.compile(r"^[@~#$]/?")
_IMPORTING = re.compile(rb"import|export|require")

FileIndex = dict[str, list[tuple[str, str]]]


def index_of(paths: Iterable[str]) -> FileIndex:
    """By the last part of the name that it is imported by: that name, and the file."""
    found: FileIndex = defaultdict(list)
    for path in paths:
        stem = path.rpartition(".")[0] if s.is_parsed(path) else path
        folder, _, name = stem.rpartition("/")
        if name in _INDEXES:
            stem, name = folder, folder.rpartition("/")[2]
        found[name].append((stem, path))
    return found


class ImportResolver:
    def __init__(self, paths: set[str], index: FileIndex, read: Callable[[str], bytes]):
        self.paths = paths
        self.read = read
        self._index = index
        self._packages: dict[str, str] | None = None

    def named(self, name: str) -> list[str]:
        return sorted(path for _, path in self._index.get(name, ()) if path in self.paths)

    def script(self, importer: str, name: str) -> str | None:
        if name.startswith("."):
            return self._script_at(posixpath.join(posixpath.dirname(importer), name))
        for package, folder in self._workspace().items():
            if f"{name}/".startswith(f"{package}/"):
                rest = name[len(package) :]
                places = (folder + rest, f"{folder}/src{rest}")
                return next(filter(None, map(self._script_at, places)), None)
        if "/" not in name and not _ALIAS.match(name):
            return None
        # A bundler's alias. Its settings are code, so go by how the path ends.
        tail = _ALIAS.sub("", name)
        tail = posixpath.splitext(tail)[0] if s.is_parsed(tail) else tail
        return self.ending_with(importer, tail, (*s.SCRIPT_ENDINGS, ".json"))

    def python(self, importer: str, name: str) -> str | None:
        dotted = name.lstrip(".")
        tail = dotted.replace(".", "/")
        if dots := len(name) - len(dotted):
            stem = posixpath.normpath(posixpath.join(importer, *[".."] * dots, tail))
            return self.first((f"{stem}.py", f"{stem}/__init__.py"))
        if name in sys.stdlib_module_names:
            return None
        return self.ending_with(importer, tail, (".py",))

    def data(self, importer: str, name: str) -> str | None:
        """A file that a string names, such as a table of rates."""
        tail = name.lstrip("./")
        ending = posixpath.splitext(tail)[1]
        return self.ending_with(importer, tail, (ending,)) if ending else None

    def first(self, paths: Iterable[str]) -> str | None:
        return next((path for path in paths if path in self.paths), None)

    def _script_at(self, path: str) -> str | None:
        path = posixpath.normpath(path)
        stems = (path, posixpath.splitext(path)[0], posixpath.normpath(f"{path}/index"))
        guesses = (stem + ending for stem in stems for ending in (*s.SCRIPT_ENDINGS, ".json"))
        return self.first((path, *guesses))

    def ending_with(self, importer: str, tail: str, endings: tuple[str, ...]) -> str | None:
        found = [
            path
            for stem, path in self._index.get(posixpath.basename(tail), ())
            if f"/{stem}".endswith(f"/{tail}") and path.endswith(endings) and path != importer
            if path in self.paths
        ]

        def nearness(path: str) -> tuple[int, int, str]:
            return len(posixpath.commonpath([path, importer])), -len(path), path

        return max(found, key=nearness, default=None)

    def _workspace(self) -> dict[str, str]:
        if self._packages is None:
            self._packages = {}
            for path in self.named("package.json"):
                try:
                    name = json.loads(self.read(path))["name"]
                except (ValueError, KeyError, TypeError, RecursionError):
                    continue
                self._packages[str(name)] = posixpath.dirname(path) or "."
        return self._packages


def required(node: Node) -> str | None:
    """The module that `require(...)` or `import(...)` names."""
    if node.type == "call_expression" and s.text(s.field(node, "function")) in (
        "require",
        "import",
    ):
        return s.unquoted(next(iter(s.parts(s.field(node, "arguments"))), None))
    return None


def bindings(resolver: ImportResolver, path: str, tree: Node) -> Iterator[tuple[str, Origin]]:
    """Each local name with its source. `*` stands for all of a module's names."""
    for node in _near_imports(tree):
        if path.endswith(".py"):
            if node.type in s.IMPORTS:
                yield from _python(resolver, path, node)
        elif node.type in ("import_statement", "export_statement"):
            origin = s.field(node, "source")
            if origin and (file := resolver.script(path, s.unquoted(origin))):
                yield from _module_syntax(node, file)
        elif node.type == "variable_declarator" and (value := s.field(node, "value")):
            name = required(s.bare(value))
            target = s.field(node, "name")
            if name and target and (file := resolver.script(path, name)):
                yield from _destructured(target, file)
        elif (name := required(node)) and (file := resolver.script(path, name)):
            is_spread = node.parent and node.parent.type == "spread_element"
            yield "*" if is_spread else f"require({name})", Origin(file)


def _near_imports(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += (child for child in reversed(node.children) if _IMPORTING.search(child.text))


def _module_syntax(node: Node, file: str) -> Iterator[tuple[str, Origin]]:
    if "*" in node.words:
        yield "*", Origin(file)
    for part in s.walk(node):
        if part.type in ("import_specifier", "export_specifier"):
            yield (
                s.text(s.field(part, "alias", "name")),
                Origin(file, s.text(s.field(part, "name"))),
            )
        elif part.type in ("namespace_import", "import_clause"):
            names = (child for child in s.parts(part) if child.type == "identifier")
            yield from ((s.text(name), Origin(file)) for name in names)


def _destructured(target: Node, file: str) -> Iterator[tuple[str, Origin]]:
    if target.type == "identifier":
        yield s.text(target), Origin(file)
    for part in s.parts(target):
        for name in s.bound_names(part):
            yield name, Origin(file, s.text(s.field(part, "key")) or name)


def _python(resolver: ImportResolver, path: str, node: Node) -> Iterator[tuple[str, Origin]]:
    module = s.text(s.field(node, "module_name"))
    whole = resolver.python(path, module) if module else None
    if whole and any(child.type == "wildcard_import" for child in node.children):
        yield "*", Origin(whole)
    for part in (child for child in node.children if child.field == "name"):
        name = s.text(s.field(part, "name") or part)
        local = s.text(s.field(part, "alias")) or name
        joint = "." if module.strip(".") else ""
        if file := resolver.python(path, module + joint + name):
            yield local, Origin(file)
        elif whole:
            yield local, Origin(whole, name)

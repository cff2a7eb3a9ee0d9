"""Imports in Go, Java and Rust, where a name may lie in any file of a package."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, cached_property

from ..change import is_test
from ..rework import Origin
from . import syntax as s
from .imports import ImportResolver
from .nodes import Node

Bindings = Iterator[tuple[str, Origin]]

_MAX_FILES = 200  # of one package
_MAX_MANIFESTS = 500
_GO_MODULE = re.compile(rb"^module\s+\"?([^\s\"]+)", re.MULTILINE)
_GO_TOP = re.compile(rb"^(?:func|type|var|const) (\w+)|^(?:type|var|const) \(([\s\S]*?)^\)", re.M)
_GO_GROUPED = re.compile(rb"^\t(\w+)", re.MULTILINE)
_CRATE = re.compile(rb"^name\s*=\s*[\"']([\w-]+)", re.MULTILINE)
_RUST_PATH = re.compile(r"\b\w+(?:::\w+)+")
_RUST_ROOTS = ("lib", "main", "mod")


class Packages:
    def __init__(self, resolver: ImportResolver, load: Callable[[list[str]], None]):
        self._resolver, self._load = resolver, load
        self._go_names = cache(self._declared_in)

    def bindings(self, path: str, tree: Node) -> Bindings:
        read = {".go": self._go, ".java": self._java, ".rs": self._rust}
        found = read[posixpath.splitext(path)[1]](path, tree)
        return ((name, origin) for name, origin in found if origin.file != path)

    def beside(self, path: str) -> list[str]:
        """The other files of its package."""
        folder, ending = posixpath.dirname(path), posixpath.splitext(path)[1]
        files = (file for file in self._folders.get(folder, ()) if file.endswith(ending))
        return [file for file in files if file != path and not is_test(file)][:_MAX_FILES]

    @cached_property
    def _folders(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(p for p in self._resolver.paths if p.endswith((".go", ".java"))):
            found[path.rpartition("/")[0]].append(path)
        return found

    def _manifests(self, name: str, pattern: re.Pattern[bytes]) -> dict[str, str]:
        """What each manifest calls its package, and the folder."""
        files = self._resolver.named(name)[:_MAX_MANIFESTS]
        self._load(files)
        return {
            found.decode(errors="replace"): posixpath.dirname(file)
            for file in files
            for found in pattern.findall(self._resolver.read(file))[:2]
        }

    @cached_property
    def _go_modules(self) -> dict[str, str]:
        return self._manifests("go.mod", _GO_MODULE)

    @cached_property
    def _crates(self) -> dict[str, str]:
        found = self._manifests("Cargo.toml", _CRATE).items()
        return {name.replace("-", "_"): posixpath.join(folder, "src") for name, folder in found}

    def _declared_in(self, folder: str) -> dict[str, str]:
        """gofmt starts each declaration of a package at the margin, so nothing is parsed."""
        files = self.beside(posixpath.join(folder, "_.go"))
        self._load(files)
        return {
            name.decode(): file
            for file in files
            for single, group in _GO_TOP.findall(self._resolver.read(file))
            for name in ([single] if single else _GO_GROUPED.findall(group))
        }

    def _go(self, path: str, tree: Node) -> Bindings:
        words, near = s.words_in(tree.text), self._go_names(posixpath.dirname(path))
        yield from ((name, Origin(near[name], name)) for name in words & near.keys())
        imports = (n for top in tree.children if top.type in s.IMPORTS for n in s.walk(top))
        for spec in (node for node in imports if node.type == "import_spec"):
            name = s.unquoted(s.field(spec, "path"))
            modules = [each for each in self._go_modules if f"{name}/".startswith(f"{each}/")]
            if not (module := max(modules, key=len, default=None)):
                continue
            folder = (self._go_modules[module] + name[len(module) :]).strip("/")
            local = s.text(s.field(spec, "name")) or re.sub(r"/v\d+$", "", name).split("/")[-1]
            offered = self._go_names(folder)
            for word in words & offered.keys():
                yield word if local == "." else f"{local}.{word}", Origin(offered[word], word)

    def _java(self, path: str, tree: Node) -> Bindings:
        words, packages = s.words_in(tree.text), []
        for node in tree.children:
            if node.type not in ("package_declaration", *s.IMPORTS) or not s.parts(node):
                continue
            names = s.text(s.parts(node)[0]).split(".")
            if node.type == "package_declaration" or "*" in s.text(node):
                packages.append("/".join(names))
            for size in (len(names), len(names) - 1):
                if file := self._resolver.ending_with(path, "/".join(names[:size]), (".java",)):
                    local = "*" if "*" in s.text(node) else names[-1]
                    yield local, Origin(file, ".".join(names[size - 1 :]))
                    break
        for word in (word for word in words if word[0].isupper()):
            for package in packages or [""]:
                tail = posixpath.join(package, word)
                if file := self._resolver.ending_with(path, tail, (".java",)):
                    yield word, Origin(file, word)

    def _rust(self, path: str, tree: Node) -> Bindings:
        aliases: dict[str, list[str]] = {}
        for node in s.outline(tree):
            if node.type in s.IMPORTS and (argument := s.field(node, "argument")):
                nested = any(each.type == "mod_item" for each in s.above(node))
                for local, names in _used(argument, []):
                    names = ["self", *names[1:]] if nested and names[:1] == ["super"] else names
                    aliases[local] = names
                    if origin := self._rust_path(path, names):
                        yield local, origin
        for written in set(_RUST_PATH.findall(s.text(tree))):
            first, *rest = written.split("::")
            if origin := self._rust_path(path, [*aliases.get(first, [first]), *rest]):
                yield written, origin

    def _rust_path(self, importer: str, names: list[str]) -> Origin | None:
        folder, stem = posixpath.split(importer.removesuffix(".rs"))
        here = folder if stem in _RUST_ROOTS or is_test(importer) else f"{folder}/{stem}"
        first, *rest = names or [""]
        if first == "crate":
            roots = (each for each in self._crates.values() if importer.startswith(f"{each}/"))
            here = max(roots, key=len, default=here)
        elif first in self._crates and not self._rust_file(f"{here}/{first}"):
            here = self._crates[first]
        elif first == "super" or self._rust_file(f"{here}/{first}"):
            rest = names
        elif first != "self":
            return None
        while rest and (rest[0] == "super" or self._rust_file(f"{here}/{rest[0]}")):
            here = posixpath.dirname(here) if rest[0] == "super" else f"{here}/{rest[0]}"
            rest = rest[1:]
        file = self._rust_file(here)
        return Origin(file, ".".join(rest)) if file else None

    def _rust_file(self, module: str) -> str | None:
        guesses = (f"{module}.rs", *(f"{module}/{root}.rs" for root in _RUST_ROOTS))
        return self._resolver.first(guess.lstrip("/") for guess in guesses)


def _used(node: Node, start: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each name that a `use` brings, with its whole path."""

    def path(part: Node | None) -> list[str]:
        return [*start, *filter(None, s.text(part).split("::"))]

    if node.type == "use_list":
        for part in s.parts(node):
            yield from _used(part, start)
    elif node.type == "scoped_use_list" and (listed := s.field(node, "list")):
        yield from _used(listed, path(s.field(node, "path")))
    elif node.type == "use_as_clause":
        yield s.text(s.field(node, "alias")), path(s.field(node, "path"))
    elif node.type == "use_wildcard":
        yield "*", path(node)[:-1]
    elif names := start if node.type == "self" else path(node):
        yield names[-1], names

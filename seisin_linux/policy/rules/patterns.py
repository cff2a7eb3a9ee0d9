"""Path patterns. Matching never backtracks further than one star, so it takes polynomial time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

Segments = tuple[str, ...]
T = TypeVar("T")

ANY_DEPTH = "**"
_SQLITE = (".sqlite", ".sqlite3")
_SQLITE_SIDES = ("-wal", "-shm", "-journal")


class Pattern(NamedTuple):
    """A pattern split at its first wildcard. `rest == ("**",)` is a path and all below it."""

    text: str
    line: int
    prefix: Segments
    rest: Segments

    @property
    def is_tree(self) -> bool:
        return self.rest == (ANY_DEPTH,)

    @property
    def names_a_folder(self) -> bool:
        """By how it is written. A bare name may be a file's or a folder's."""
        return self.text.replace("\\", "/").endswith(("/", "/**"))

    def longest_word(self, skipped: int = 0) -> str:
        """Text that is in every path that it covers, but not from the first `skipped` names.

        Text after the first wildcard is preferred: in `packages/*/dist`, `dist` tells more."""
        words = [word for name in self.rest for word in re.split(r"[*?]", name) if word]
        return max(words, key=len) if words else "".join(self.prefix[skipped:][-1:])

    def anchored(self, base: str) -> "Pattern":
        """The same pattern from the file system's root, given the folder it is relative to."""
        prefix = list(split(base))
        for name in self.prefix:
            if name != "..":
                prefix.append(name)
            elif prefix:
                prefix.pop()
        return Pattern(self.text, self.line, tuple(prefix), self.rest)

    def with_side_files(self) -> tuple["Pattern", ...]:
        """SQLite cannot write a database without the files that it keeps beside it."""
        names = self.prefix if self.is_tree else self.rest
        if not names or not names[-1].endswith(_SQLITE):
            return (self,)
        sides = ((*names[:-1], names[-1] + side) for side in _SQLITE_SIDES)
        if self.is_tree:
            return (self, *(self._replace(prefix=side) for side in sides))
        return (self, *(self._replace(rest=side) for side in sides))

    def covers(self, path: Segments) -> bool:
        size = len(self.prefix)
        if path[:size] != self.prefix:
            return False
        for name in self.rest:  # most patterns fail on a literal name, which is quick to miss
            if "*" not in name and "?" not in name and name not in path:
                return False
        return len(self.rest) in _reach(self.rest, path[size:])

    def reaches_below(self, folder: Segments) -> bool:
        """Could it cover anything beneath `folder`?"""
        size = len(self.prefix)
        if len(folder) < size:
            return self.prefix[: len(folder)] == folder
        if folder[:size] != self.prefix:
            return False
        return any(at < len(self.rest) for at in _reach(self.rest, folder[size:]))

    def rests_below(self, folder: Segments) -> list[Segments]:
        """The same as patterns relative to a folder that lies at or beneath its prefix."""
        reached = _reach(self.rest, folder[len(self.prefix) :])
        return [self.rest[at:] for at in sorted(reached) if at < len(self.rest)]


def split(path: str) -> Segments:
    """The segments of a path that is already normal."""
    return tuple(path.strip("/").split("/")) if path.strip("/") else ()


def join(path: Segments) -> str:
    return "/" + "/".join(path)


def is_wild(name: str) -> bool:
    return "*" in name or "?" in name


def tree(path: str, text: str = "", line: int = 0) -> Pattern:
    """A real path and all below it; a `*` in it is an ordinary character."""
    return Pattern(text or path, line, split(path), (ANY_DEPTH,))


def parse_pattern(text: str, line: int = 0) -> Pattern:
    """Normalise a pattern. Leading `..` segments stay until it is anchored."""
    names: list[str] = []
    for name in text.replace("\\", "/").split("/"):
        if name in ("", ".") or (name == ANY_DEPTH and names[-1:] == [ANY_DEPTH]):
            continue
        if name == ".." and names and names[-1] != "..":
            if is_wild(names.pop()):
                raise ValueError("`..` cannot follow a wildcard")
        else:
            names.append(name)
    first = next((at for at, name in enumerate(names) if is_wild(name)), len(names))
    return Pattern(text, line, tuple(names[:first]), tuple(names[first:]) or (ANY_DEPTH,))


def name_matches(glob: str, name: str) -> bool:
    """Match one segment against `*` and `?`."""
    if not is_wild(glob):
        return glob == name
    if glob[0] == "*" and not is_wild(glob[1:]):
        return name.endswith(glob[1:])
    g = n = resume = 0
    star = -1
    while n < len(name):
        if g < len(glob) and glob[g] == "*":
            star, resume = g, n
            g += 1
        elif g < len(glob) and glob[g] in ("?", name[n]):
            g += 1
            n += 1
        elif star >= 0:
            resume += 1
            g, n = star + 1, resume
        else:
            return False
    return not glob[g:].strip("*")


def _reach(globs: Segments, names: Sequence[str]) -> set[int]:
    """The positions in `globs` that can be reached by consuming all of `names`."""
    end = len(globs)
    states = {0, 1} if globs[0] == ANY_DEPTH else {0}
    for name in names:
        following: set[int] = set()
        for at in states:
            if at == end:
                continue
            if globs[at] == ANY_DEPTH:
                following.update((at, at + 1))
            elif name_matches(globs[at], name):
                following.add(at + 1)
                if at + 1 < end and globs[at + 1] == ANY_DEPTH:
                    following.add(at + 2)
        states = following
    return states


class Index(Generic[T]):
    """Patterns in a tree by their literal prefix, so that a look-up meets only those on its way."""

    __slots__ = ("children", "here")

    def __init__(self, entries: Iterable[tuple[Pattern, T]] = ()):
        self.children: dict[str, Index[T]] = {}
        self.here: list[tuple[Pattern, T]] = []
        for entry in entries:
            node = self
            for name in entry[0].prefix:
                child = node.children.get(name)
                if child is None:
                    child = node.children[name] = Index()
                node = child
            node.here.append(entry)

    def covering(self, path: Segments) -> list[tuple[Pattern, T]]:
        return [e for e in self.along(path) if e[0].rest == (ANY_DEPTH,) or e[0].covers(path)]

    def along(self, path: Segments) -> list[tuple[Pattern, T]]:
        """Patterns whose prefix is `path` or above it."""
        found = list(self.here)
        node = self
        for name in path:
            if name not in node.children:
                break
            node = node.children[name]
            found += node.here
        return found

    def beneath(self, folder: Segments) -> Iterator[tuple[Pattern, T]]:
        """Patterns whose prefix lies strictly beneath `folder`."""
        node = self
        for name in folder:
            if name not in node.children:
                return
            node = node.children[name]
        pending = list(node.children.values())
        while pending:
            node = pending.pop()
            yield from node.here
            pending += node.children.values()

    def meeting(self, folder: Segments) -> list[tuple[Pattern, T]]:
        """Patterns that could share a path with one that starts at `folder`."""
        return [*self.along(folder), *self.beneath(folder)]

    def distinctions(self, folder: Segments) -> tuple[Iterable[str], set[str]]:
        """The names, and the globs, that any pattern could hold an entry of the folder against."""
        globs: set[str] = set()
        for pattern, _ in self.along(folder):
            if not pattern.is_tree:
                reached = _reach(pattern.rest, folder[len(pattern.prefix) :])
                globs.update(pattern.rest[at] for at in reached if at < len(pattern.rest))
        node: Index[T] | None = self
        for name in folder:
            node = node and node.children.get(name)
        return node.children if node else (), globs - {ANY_DEPTH}

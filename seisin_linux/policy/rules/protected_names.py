"""Names that are protected at any depth, such as `.claude` in `src/web/.claude/skills`.

An agent or an editor loads these names from whichever folder it works in. Landlock cannot take a
name out of a folder that it grants, so they are not marks: a folder territory keeps its rule, and
the broker denies the name. Installed packages ship such names, so nothing below a package folder
such as `node_modules` counts.
"""

from collections.abc import Iterable

from .patterns import Segments, split


class ProtectedNames:
    """`names` may have several segments, as `.github/hooks` has. They count beneath `scopes`,
    but not beneath `exempt` folders or a folder whose name is in `packages`."""

    def __init__(
        self,
        names: Iterable[str] = (),
        *,
        root: str = "/",
        scopes: Iterable[Segments] = (),
        exempt: Iterable[Segments] = (),
        packages: Iterable[str] = (),
    ):
        self.names = tuple(dict.fromkeys(names))
        self.packages = frozenset(packages)
        self._whole = frozenset(map(split, self.names))
        self._longest = max(map(len, self._whole), default=0)
        self._beginnings = {name[:size] for name in self._whole for size in range(1, len(name))}
        self.first_segments = frozenset(name[0] for name in self._whole)
        self.segments = frozenset(segment for name in self._whole for segment in name)
        self._root = split(root)
        self._scopes = {self._root, *scopes}
        self._exempt = set(exempt)

    def covering(self, path: Segments) -> str | None:
        """The protected name that is this path, or a folder above it."""
        if self.first_segments.isdisjoint(path):
            return None
        counted = self._counted(path) or ()
        for at, segment in enumerate(counted):
            if segment in self.packages:
                break
            for end in range(at + 1, at + self._longest + 1):
                if counted[at:end] in self._whole:
                    return "/".join(counted[at:end])
        return None

    def is_on_the_way(self, path: Segments) -> bool:
        """Is it `.github`, or the like? A link there would lead a protected name elsewhere."""
        ends = (path[-size:] for size in range(1, self._longest))
        return not self._beginnings.isdisjoint(ends) and self._counts_below(path)

    def touch(self, path: str) -> bool:
        """Must the verdict be asked about this path, even where Landlock allows all?"""
        names = split(path)
        if self.first_segments.isdisjoint(names):
            return False
        return bool(self.covering(names)) or self.is_on_the_way(names)

    def may_lie_in(self, folder: str) -> bool:
        """Could something in this folder be protected by its name?"""
        return self._counts_below(split(folder))

    def _counts_below(self, folder: Segments) -> bool:
        counted = self._counted(folder)
        return counted is not None and self.packages.isdisjoint(counted)

    def _counted(self, path: Segments) -> Segments | None:
        """The segments that count: the repository itself may lie in a `.claude` or a `vendor`."""
        if not _is_beneath(path, self._scopes) or _is_beneath(path, self._exempt):
            return None
        shared = 0
        while shared < min(len(path), len(self._root)) and path[shared] == self._root[shared]:
            shared += 1
        return path[shared:]


def _is_beneath(path: Segments, folders: set[Segments]) -> bool:
    return any(path[: len(folder)] == folder for folder in folders)

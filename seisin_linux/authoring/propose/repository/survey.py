"""The files of a repository: those that git does not ignore, or else those of a bounded walk."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ....policy.rules.patterns import Segments, split
from ..proposal import is_spellable
from .asking import ask_git

MAX_FOLDERS = 50_000
MAX_DEPTH = 40

_CODE = re.compile(
    r".+\.(astro|c|cc|cjs|clj|cpp|cs|css|cts|cxx|dart|erl|exs?|go|groovy|h|hpp|hs|html|java|jl|jsx?"
    r"|kt|lua|m|mjs|ml|mts|php|pl|proto|py|r|rb|rs|scala|scss|sh|sql|svelte|swift|tf|tsx?|vue|zig)"
)
_NOT_OURS = re.compile(
    r"\..*|.*\.egg-info|__pycache__|bower_components|node_modules|site-packages|third_party|vendor"
    r"|venv"
)
_OUTPUT = ("build", "coverage", "dist", "htmlcov", "out", "target")  # unless git tracks them
_UNWALKED = (".git", ".seisin", "node_modules", "__pycache__")


class Folder(NamedTuple):
    folders: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


class Survey:
    def __init__(self, root: str, files: list[Segments] | None = None):
        """With `files`, those stand for all that git tracks, and nothing is listed."""
        self.root = root
        self.in_git = files is None and _is_in_git(root)
        remotes = ask_git(root, "remote", "-v") if self.in_git else ""
        self.remotes = re.findall(r"(?m)^(\S+)\t(\S+)", remotes)  # name, URL
        self.tracked = files or self.git_files("--cached")
        self.files = sorted({*self.tracked, *self.git_files("--others", "--exclude-standard")})
        if not self.files and files is None:  # also a folder that the repository around it ignores
            self.in_git = False
            self.files = [(*path, name) for path, found in walk(root) for name in found.files]
        self.listings = _listings(self.files)
        self.folder_names = {name for f in self.listings.values() for name in f.folders}
        self.file_names = {name for f in self.listings.values() for name in f.files}
        self._sources = [path for path in self.listings if self._is_source(path)]
        self.code = [(*path, name) for path in self._sources for name in self.code_files(path)]
        self._with_code = {path[:size] for path in self.code for size in range(len(path))}

    def git_files(self, *flags: str) -> list[Segments]:
        names = ask_git(self.root, "ls-files", "-z", *flags) if self.in_git else ""
        return [path for path in map(split, dict.fromkeys(names.split("\0"))) if path]

    def at(self, path: Segments) -> Folder:
        return self.listings.get(path, Folder())

    def has(self, *path: str) -> bool:
        """Is this file on disk? It may be one that git ignores."""
        return os.path.isfile(os.path.join(self.root, *path))

    def code_files(self, path: Segments) -> list[str]:
        return [name for name in self.at(path).files if _CODE.fullmatch(name)]

    def code_folders(self, path: Segments) -> list[Segments]:
        return [(*path, n) for n in self.at(path).folders if (*path, n) in self._with_code]

    def source_folders(self, depth: int = MAX_DEPTH) -> list[Segments]:
        """The folders below the root that people write, shallowest first."""
        return [path for path in self._sources if 0 < len(path) <= depth]

    def _is_source(self, path: Segments) -> bool:
        output = () if self.tracked else _OUTPUT
        return not any(_NOT_OURS.fullmatch(name) or name in output for name in path)


def _is_in_git(root: str) -> bool:
    return ask_git(root, "rev-parse", "--is-inside-work-tree").strip() == "true"


def walk(root: str) -> Iterator[tuple[Segments, Folder]]:
    """Each folder on disk, shallowest first, up to the limits."""
    pending: deque[Segments] = deque([()])
    for _ in range(MAX_FOLDERS):
        if not pending:
            return
        path = pending.popleft()
        listing = _list(os.path.join(root, *path))
        yield path, listing
        if len(path) < MAX_DEPTH and "pyvenv.cfg" not in listing.files:
            pending += [(*path, name) for name in listing.folders if name not in _UNWALKED]


def _list(path: str) -> Folder:
    try:
        with os.scandir(path) as listing:
            kinds = {e.name: e.is_dir(follow_symlinks=False) for e in listing}
    except OSError:
        return Folder()
    names = sorted(filter(is_spellable, kinds))
    return Folder(tuple(n for n in names if kinds[n]), tuple(n for n in names if not kinds[n]))


def _listings(files: Iterable[Segments]) -> dict[Segments, Folder]:
    """The folders that hold the files, shallowest first, without names that no pattern spells."""
    entries: dict[Segments, dict[str, bool]] = {(): {}}
    for path in files:
        for size, name in enumerate(path[:MAX_DEPTH]):
            siblings = entries.setdefault(path[:size], {})
            if name not in siblings and not is_spellable(name):
                break
            siblings[name] = size + 1 < len(path)
    return {
        path: Folder(
            folders=tuple(sorted(name for name, is_folder in names.items() if is_folder)),
            files=tuple(sorted(name for name, is_folder in names.items() if not is_folder)),
        )
        for path, names in sorted(entries.items(), key=lambda entry: (len(entry[0]), entry[0]))
    }

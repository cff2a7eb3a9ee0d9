"""What a repository holds, from one bounded walk."""

import os
import re
from collections import deque
from typing import NamedTuple

from ...policy.rules.patterns import Segments
from .draft import is_spellable

MAX_FOLDERS = 50_000
MAX_DEPTH = 40

_CODE = re.compile(
    r".+\.(c|cc|cjs|clj|cpp|cs|css|cxx|dart|erl|exs?|go|h|hpp|hs|html|java|jl|jsx?|kt|lua|m|mjs|ml"
    r"|php|pl|proto|py|r|rb|rs|scala|scss|sh|sql|svelte|swift|tf|tsx?|vue|zig)"
)
_GENERATED = re.compile(
    r"\..*|.*\.egg-info|__pycache__|bower_components|build|coverage|dist|htmlcov|node_modules|out"
    r"|site-packages|target|third_party|vendor|venv"
)
_UNWALKED = (".git", ".seisin", "node_modules", "__pycache__")


class Folder(NamedTuple):
    folders: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


class Survey:
    def __init__(self, root: str):
        self.root = root
        self.listings: dict[Segments, Folder] = {}
        pending: deque[Segments] = deque([()])
        while pending and len(self.listings) < MAX_FOLDERS:
            path = pending.popleft()
            listing = self.listings[path] = _list(os.path.join(root, *path))
            if len(path) < MAX_DEPTH and "pyvenv.cfg" not in listing.files:
                pending += [(*path, name) for name in listing.folders if name not in _UNWALKED]
        self.folder_names = {name for f in self.listings.values() for name in f.folders}
        self.file_names = {name for f in self.listings.values() for name in f.files}
        self._with_code = {
            path[:size]
            for path in self.listings
            if _is_source(path) and self.code_files(path)
            for size in range(len(path) + 1)
        }

    def at(self, path: Segments) -> Folder:
        return self.listings.get(path, Folder())

    def code_files(self, path: Segments) -> list[str]:
        return [name for name in self.at(path).files if _CODE.fullmatch(name)]

    def code_folders(self, path: Segments) -> list[Segments]:
        return [(*path, n) for n in self.at(path).folders if (*path, n) in self._with_code]

    def source_folders(self, depth: int) -> list[Segments]:
        """Folders that people write, shallowest first."""
        return [path for path in self.listings if 0 < len(path) <= depth and _is_source(path)]


def _is_source(path: Segments) -> bool:
    return not any(map(_GENERATED.fullmatch, path))


def _list(path: str) -> Folder:
    try:
        with os.scandir(path) as listing:
            kinds = {e.name: e.is_dir(follow_symlinks=False) for e in listing}
    except OSError:
        return Folder()
    names = sorted(filter(is_spellable, kinds))
    return Folder(tuple(n for n in names if kinds[n]), tuple(n for n in names if not kinds[n]))

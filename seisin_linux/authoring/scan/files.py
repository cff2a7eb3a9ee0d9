"""The files that are worth scanning, and their texts. What git ignores counts too."""

import os
from collections.abc import Callable, Iterator

from ...base.errors import Refusal
from ...base.files import as_text, read_limited
from ...policy.rules.profiles import baseline
from .shapes import Shape, shapes_in

MAX_BYTES = 512 * 1024

_NOT_SOURCE = (
    *(".git", ".seisin", "__pycache__", ".cache", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
    *("build", "coverage", "dist", "out", ".gradle", ".next", ".nuxt", ".svelte-kit", ".turbo"),
)


class Scanner:
    """It remembers what it could not look into, as "none found" is not "not seen"."""

    def __init__(self, root: str, is_ignored: Callable[[str], bool] = lambda path: False):
        self._root = root
        self._is_ignored = is_ignored
        self.scanned = 0
        self.too_large: list[str] = []
        self.unreadable: list[str] = []

    def paths(self) -> Iterator[str]:
        skipped = {*_NOT_SOURCE, *baseline().packages}
        walk = os.walk(self._root, onerror=lambda error: self.unreadable.append(error.filename))
        for folder, folders, names in walk:
            if "pyvenv.cfg" in names and folder != self._root:
                folders.clear()
                continue
            folders[:] = sorted(
                n for n in folders if n not in skipped and not self._is_ignored(f"{folder}/{n}")
            )
            paths = (f"{folder}/{name}" for name in sorted(names))
            yield from (p for p in paths if os.path.isfile(p) and not self._is_ignored(p))

    def shapes_of(self, path: str) -> list[Shape]:
        try:
            if os.path.getsize(path) > MAX_BYTES:
                self.too_large.append(path)
                return []
            text = as_text(read_limited(path, MAX_BYTES), "replace")
        except (OSError, Refusal):
            self.unreadable.append(path)
            return []
        if "\0" in text:  # a binary file
            return []
        self.scanned += 1
        return shapes_in(text, os.path.basename(path))

"""A role's change as the worker knows it. It cannot open a file, so it asks for each."""

from collections.abc import Callable, Iterable
from typing import Any

from ..change import Blob, Edits, Hunk, is_test


class Sources:
    """`base` holds the paths of the commit, and `own` those that the role owns."""

    def __init__(
        self,
        base: set[str],
        own: set[str],
        edits: Edits,
        hunks: dict[str, list[Hunk]],
        fetch: Callable[[list[str]], Any],
    ):
        self.base = base
        self.is_own = own.__contains__
        self.edits = edits
        self.hunks = hunks
        self.tests = [path for path in edits if is_test(path)]
        self.code = dict.fromkeys(path for path in edits if not is_test(path))
        self._fetch = fetch
        self._stored: dict[str, Blob | None] = {}

    def load(self, paths: Iterable[str]) -> None:
        """Fetch files of the base in one exchange."""
        if wanted := [path for path in paths if path in self.base and path not in self._stored]:
            self._stored |= self._fetch(wanted)

    def before(self, path: str) -> Blob | None:
        self.load([path])
        return self._stored.get(path)

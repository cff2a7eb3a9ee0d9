"""A role's change as the worker knows it. It cannot open a file, so it asks for each."""

import re
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import Any

from ..change import Blob, Edits, Hunk, is_test
from . import syntax as s

_MAX_NEAR = 400


class Sources:
    """`base` holds the paths of the commit, `own` those that the role owns, and `others` the names
    of the other roles."""

    def __init__(
        self,
        base: set[str],
        own: set[str],
        edits: Edits,
        hunks: dict[str, list[Hunk]],
        others: list[str],
        fetch: Callable[[list[str]], Any],
    ):
        self.base = base
        self.is_own = own.__contains__
        self.edits = edits
        self.hunks = hunks
        self.others = others
        self.tests = [path for path in edits if is_test(path)]
        self.code = dict.fromkeys(path for path in edits if not is_test(path))
        self.foreign_named = cache(self._foreign_named)
        self._fetch = fetch
        self._stored: dict[str, Blob | None] = {}

    def load(self, paths: Iterable[str]) -> None:
        """Fetch files of the base in one exchange."""
        if wanted := [path for path in paths if path in self.base and path not in self._stored]:
            self._stored |= self._fetch(wanted)

    def before(self, path: str) -> Blob | None:
        self.load([path])
        return self._stored.get(path)

    def is_changed(self, path: str, first: int, last: int) -> bool:
        """Was one of these rows written by the change?"""
        return any(h.new.start <= last and first < h.new.stop for h in self.hunks.get(path, ()))

    @cached_property
    def _parsed(self) -> list[str]:
        return sorted(filter(s.is_parsed, self.base))

    @cached_property
    def _tests(self) -> set[str]:
        return set(filter(is_test, self._parsed))

    @cached_property
    def foreign_code(self) -> list[str]:
        return [path for path in self._parsed if not (self.is_own(path) or path in self._tests)]

    def _foreign_named(self, pattern: re.Pattern[str]) -> list[str]:
        return sorted(filter(pattern.search, self.foreign_code), key=len)

    @cached_property
    def near_code(self) -> list[str]:
        return self.nearest(p for p in self._parsed if self.is_own(p) and p not in self._tests)

    @cached_property
    def near_tests(self) -> list[str]:
        return self.nearest(sorted(self._tests))

    def nearest(self, paths: Iterable[str]) -> list[str]:
        """So many of them: first those named like a changed file, then those in its folders."""
        changed = [path.rpartition("/") for path in self.edits]
        stems = {name.partition(".")[0] for _, _, name in changed[:_MAX_NEAR]}
        folders = {folder for folder, _, _ in changed}
        trunks = tuple({folder.rpartition("/")[0] for folder in folders})[:_MAX_NEAR]

        def distance(path: str) -> tuple[bool, bool, bool]:
            folder, _, name = path.rpartition("/")
            stem = name.partition(".")[0].removeprefix("test_").removesuffix("_test")
            alike = stem.removesuffix("Test") in stems
            return not alike, folder not in folders, not path.startswith(trunks)

        return sorted(paths, key=distance)[:_MAX_NEAR]

"""Answers remembered by folder. Most names in a folder are alike to every pattern."""

from collections.abc import Callable, Container, Sequence
from typing import Any, Generic, TypeVar

from .patterns import Index, is_wild, name_matches, split

T = TypeVar("T")

_MAX_FOLDERS = 4096


class ByFolder(Generic[T]):
    """A function of a path that depends only on which patterns of `indexes` cover it, and on
    which of the `special` names it has."""

    def __init__(
        self,
        function: Callable[[str], T],
        indexes: Sequence[Index[Any]],
        special: Container[str] = (),
    ):
        self._special = special
        self._function = function
        self._indexes = indexes
        # The names and globs that some pattern tells apart, and the answer for all other names.
        self._folders: dict[str, tuple[set[str], list[str], list[T]]] = {}

    def __call__(self, path: str) -> T:
        folder, _, name = path.rpartition("/")
        names, globs, answer = self._folders.get(folder) or self._survey(folder)
        if name in names or name in self._special:
            return self._function(path)
        for glob in globs:
            if name_matches(glob, name):
                return self._function(path)
        if not answer:
            answer.append(self._function(path))
        return answer[0]

    def _survey(self, folder: str) -> tuple[set[str], list[str], list[T]]:
        if len(self._folders) >= _MAX_FOLDERS:
            self._folders.clear()
        names = {""}
        globs: set[str] = set()
        for index in self._indexes:
            literal, asked = index.distinctions(split(folder))
            names.update(literal, (each for each in asked if not is_wild(each)))
            globs.update(filter(is_wild, asked))
        answer: list[T] = []
        known = self._folders[folder] = (names, list(globs), answer)
        return known

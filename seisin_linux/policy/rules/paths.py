"""From a path as people write it to the place where it really is."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from ...linux.raw import MAX_LINKS
from .patterns import Pattern, join, parse_pattern, split


class Resolver:
    """Follows symlinks like `os.path.realpath`, and tells which it met. It remembers folders."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[str, tuple[str, ...]]] = {"": ("", ()), "/": ("", ())}

    def follow(self, path: str) -> tuple[str, tuple[str, ...]]:
        real, links = self._follow(path, [MAX_LINKS])
        return real or "/", links

    def _follow(self, path: str, budget: list[int]) -> tuple[str, tuple[str, ...]]:
        names = []
        while path not in self._known:
            path, _, name = path.rpartition("/")
            names.append(name)
        real, links = self._known[path]
        for name in reversed(names):
            if name == "..":
                real = real.rpartition("/")[0]
            elif name not in ("", "."):
                folder, real = real, f"{real}/{name}"
                if budget[0] and (text := _link_text(real)):
                    budget[0] -= 1
                    link = real
                    real, further = self._follow(os.path.join(folder or "/", text), budget)
                    links = (*links, link, *further)
            path = f"{path}/{name}"
            self._known[path] = real, links
        return real, links


def _link_text(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def place(text: str, root: str, home: str, environ: Mapping[str, str], line: int = 0) -> Pattern:
    """Anchor a pattern that is absolute, relative, or starts with `~` or `${NAME:-default}`."""
    rest = text
    if text.startswith("${") and (found := re.match(r"\$\{(\w+):-([^}]*)\}", text)):
        value = environ.get(found[1], "")
        rest = (value if value.startswith("/") else found[2]) + text[found.end() :]
    base = root
    if rest == "~" or rest.startswith("~/"):
        base, rest = home, rest[2:]
    elif rest.startswith("/"):
        base = "/"
    return parse_pattern(rest, line).anchored(base)._replace(text=text)


def named_files(words: Sequence[str], folder: str, home: str) -> Iterator[str]:
    """What a command that starts in `folder` may run: its program, and each file that it names."""
    for at, word in enumerate(words):
        path = os.path.join(folder, home + word[1:] if word.startswith("~/") else word)
        if ("/" in word) if at == 0 else os.path.isfile(path):
            yield path


def moved(pattern: Pattern, path: str) -> Pattern:
    return pattern._replace(prefix=split(path))


def base_of(pattern: Pattern) -> str:
    return join(pattern.prefix)


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def ancestors(path: str) -> list[str]:
    """The folders above a path, nearest first."""
    above = []
    while path := path.rpartition("/")[0]:
        above.append(path)
    return [*above, "/"]

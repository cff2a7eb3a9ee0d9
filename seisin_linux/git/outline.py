"""A territory in git's own pattern language.

The sparse-checkout patterns keep git from writing foreign files, and the exclude patterns hide
foreign files that are not tracked. The translation can be inexact, as for `--only` with wildcards.
So the verdict corrects it for each tracked file, and alone decides what is published.
"""

import os
import re
from collections.abc import Iterable, Iterator

from ..policy.rules.marks import MarkKind
from ..policy.rules.patterns import ANY_DEPTH, Index, Pattern, Segments, split
from ..policy.rules.verdict import Rules

_SHUT = (
    *(MarkKind.PROTECTED, MarkKind.KEY, MarkKind.DENY),
    *(MarkKind.HIDDEN, MarkKind.SECRET, MarkKind.SECRET_NAME),
)


class Outline:
    def __init__(self, rules: Rules, top: str):
        self._top = top
        self._names = split(top)
        # The last pattern that covers a path says whether it is the role's.
        self._steps = [*_granted(rules), *((pattern, False) for pattern in _shut(rules))]
        self._globs = list(
            dict.fromkeys(
                (glob, own) for pattern, own in self._steps for glob in self._relative(pattern)
            )
        )

    def sparse_patterns(self) -> list[str]:
        # `!*` matches at every level, so nothing inherits its folder's answer.
        lines = ["!*"]
        for glob, own in self._globs:
            lines += (f"{'' if own else '!'}{text}" for text in _texts(glob))
        return lines

    def corrections(self, wanted: Iterable[tuple[str, bool]]) -> list[str]:
        """Sparse-checkout patterns for the files on which the others give the wrong answer."""
        index = Index((pattern, (at, own)) for at, (pattern, own) in enumerate(self._steps))
        lines: dict[str, None] = {}
        for path, own in wanted:
            found = index.covering((*self._names, *path.split("/")))
            if max((answer for _, answer in found), default=(0, False))[1] == own:
                continue
            missing = None if own else self._missing_folder(path)
            line = f"/{_literal(missing)}/**" if missing else f"/{_literal(path)}"
            lines[line if own else f"!{line}"] = None
        return list(lines)

    def exclude_patterns(self) -> list[str]:
        lines = ["*"]
        for glob, own in self._globs:
            if own:  # git looks into no folder that is excluded
                lines += (f"!/{'/'.join(glob[:size])}/" for size in range(1, len(glob)))
            lines += (f"{'!' if own else ''}{text}" for text in _texts(glob))
        return lines

    def _missing_folder(self, path: str) -> str | None:
        """The outermost one that a person's sparse checkout leaves out."""
        names = path.split("/")
        folders = ("/".join(names[:size]) for size in range(1, len(names)))
        return next((each for each in folders if not os.path.isdir(f"{self._top}/{each}")), None)

    def _relative(self, pattern: Pattern) -> Iterator[Segments]:
        """What is left of the pattern below the top of the working tree."""
        size = len(self._names)
        if pattern.prefix[:size] == self._names:
            yield (*map(_literal, pattern.prefix[size:]), *map(_glob, pattern.rest))
        elif self._names[: len(pattern.prefix)] == pattern.prefix:
            for rest in pattern.rests_below(self._names):
                yield tuple(map(_glob, rest))


def _granted(rules: Rules) -> Iterator[tuple[Pattern, bool]]:
    marks = [(pattern, mark) for pattern, mark in rules.marks if mark.role == rules.role.name]
    places = [(m.place, 0, p) for p, m in marks if m.kind == MarkKind.WRITES]
    places += ((m.takes_from[-1], 1, p) for p, m in marks if m.kind == MarkKind.EXCEPT)
    steps = [(pattern, not excepted) for _, excepted, pattern in sorted(places)]
    steps += ((pattern, True) for pattern, mark in marks if mark.kind == MarkKind.PRIVATE)
    only = [pattern for pattern, mark in rules.marks if mark.kind == MarkKind.ONLY]
    for pattern, own in steps:
        if not (own and only):
            yield pattern, own
        for other in only if own else ():
            if other.is_tree and other.covers(pattern.prefix):
                yield pattern, True
            elif pattern.reaches_below(other.prefix) or pattern.covers(other.prefix):
                yield other, True


def _shut(rules: Rules) -> Iterator[Pattern]:
    for pattern, mark in rules.marks:
        taken = MarkKind.NEVER if mark.role == rules.role.name else MarkKind.PRIVATE
        if mark.kind in _SHUT or mark.kind == taken:
            yield pattern
    for name in rules.protected_names.names:
        rest = (ANY_DEPTH, *split(name), ANY_DEPTH)
        yield Pattern(text=name, line=0, prefix=split(rules.context.root), rest=rest)


def _texts(glob: Segments) -> list[str]:
    """Our `a/**` covers `a` itself, and git's does not."""
    whole = "/" + "/".join(glob)
    return [whole.removesuffix("/**"), whole] if glob[1:] and glob[-1] == ANY_DEPTH else [whole]


def _literal(text: str) -> str:
    return re.sub(r"[\r\n]", "?", re.sub(r"[*?[\\ ]", r"\\\g<0>", text))


def _glob(text: str) -> str:
    return re.sub(r"[\r\n]", "?", re.sub(r"[\[\\ ]", r"\\\g<0>", text))

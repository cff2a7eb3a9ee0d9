"""Generated paths: what builds and installs make, which every role writes and nobody owns.

Under `generated = ["**/dist/**"]`, `web` may build `packages/api/dist` inside `api`'s territory. A
file there that git tracks, such as `packages/api/dist/.gitkeep`, is source: it gets a mark of its
own, and is judged as if nothing were generated.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from .git.git_index import tracked_paths
from .marks import Mark, Marked, MarkKind
from .memo import ByFolder
from .patterns import Index, Pattern, split, tree


def generated_marks(patterns: Sequence[Pattern], root: str, trees: Iterable[str]) -> list[Marked]:
    placed = [each for pattern in patterns for each in pattern.anchored(root).with_side_files()]
    marks = [(pattern, Mark(MarkKind.GENERATED)) for pattern in placed]
    mark = Mark(MarkKind.TRACKED)
    return marks + [(tree(path), mark) for path in _tracked_among(placed, root, trees)]


def _tracked_among(patterns: Sequence[Pattern], root: str, trees: Iterable[str]) -> Iterator[str]:
    index = Index((pattern, None) for pattern in patterns)
    is_covered = ByFolder(lambda path: bool(index.covering(split(path))), [index])
    # Most of a large index is passed over by one search, for a word that each pattern needs.
    words = (pattern.longest_word(len(split(root))) for pattern in patterns)
    may_match = re.compile(b"|".join(re.escape(os.fsencode(word)) for word in words)).search
    for top in trees:
        if not (f"{root}/".startswith(f"{top}/") or top.startswith(f"{root}/")):
            continue
        below_root = os.fsencode(f"{top}/"[len(root) :])
        for name in tracked_paths(top):
            if may_match(below_root + name) and is_covered(path := _joined(top, name)):
                yield path


def _joined(top: str, name: bytes) -> str:
    return os.path.join(top, os.fsdecode(name).rstrip("/"))

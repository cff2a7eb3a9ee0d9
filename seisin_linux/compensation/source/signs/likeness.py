"""A corrected copy: new code of the role's that is nearly a function or table of another role."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ...change import is_test
from ...rework import COPY, Force, Origin, Rework
from .. import syntax as s
from ..flow import DataFlow
from ..nodes import Node

_MIN_PAIRS = 16  # shorter code is alike by chance
_ALIKE = 0.6
_ALL_BUT_THE_SAME = 0.85
_MAX_NEW = 60
_MAX_FILES = 40
_COMMENT = re.compile(
    rb'^[ \t]*(#|//).*|^[ \t]*/\*(?s:.*?)\*/|^[ \t]*r?"""(?s:.*?)"""', re.MULTILINE
)
_TOKEN = re.compile(rb"\w+|[^\w\s]")

Pairs = frozenset[tuple[bytes, bytes]]


def corrected_copies(before: DataFlow, after: DataFlow, dropped: set[Origin]) -> Iterator[Rework]:
    """`dropped` is what the role's code took before the change, and now does without."""
    new = [(path, name, node, _pairs(node)) for path, name, node in _new_definitions(after)]
    new = [each for each in new if len(each[3]) >= _MIN_PAIRS][:_MAX_NEW]
    theirs = list(_foreign_definitions(before, after)) if new else []
    for path, name, node, pairs in new:
        scored = ((2 * len(pairs & each) / (len(pairs) + len(each)), o) for o, each in theirs)
        likeness, source = max(scored, default=(0, None))
        if not source or likeness < _ALIKE:
            continue
        is_replaced = any(each.file == source.file for each in dropped)
        # Methods of one interface share their names, and often most of their text.
        is_method = "." in name and "." in source.symbol and b"static" not in node.text[:40]
        is_namesake = not is_method and _plain(source.symbol) in _plain(name)
        is_mended = likeness >= _ALL_BUT_THE_SAME and len(pairs) >= 2 * _MIN_PAIRS and not is_method
        force = Force.DECISIVE if is_replaced or is_namesake or is_mended else Force.STRONG
        kind = COPY if likeness < 1 else "is a copy of"
        force = force if likeness < 1 or is_replaced else Force.SOME
        is_in_old_code = any(
            each.names[-1] == name.rpartition(".")[2]
            for scope in before.scopes.functions
            for each in after.calls.get(scope, ())
        )
        yield Rework(path, node.row + 1, source, kind, force, is_replaced or is_in_old_code)


def _plain(name: str) -> str:
    return name.rpartition(".")[2].replace("_", "").lower()


def _pairs(definition: Node) -> Pairs:
    """Each word or sign with the next, less comments."""
    body = s.field(definition, "body", "value", "right") or definition
    return frozenset(pairwise(_TOKEN.findall(_COMMENT.sub(b"", body.text))))


def _new_definitions(after: DataFlow) -> Iterator[tuple[str, str, Node]]:
    """Those that the change wrote for the most part."""
    change = after.program.change
    for path in change.code:
        module = after.scopes.modules.get(path)
        for name, node in module.definitions.items() if module else ():
            rows = range(node.row, node.last_row + 1)
            written = sum(change.is_changed(path, row, row) for row in rows)
            is_test_code = module and module.is_test_at(node.row)
            if 2 * written > len(rows) and _is_compared(name, node) and not is_test_code:
                yield path, name, node


def _is_compared(name: str, node: Node) -> bool:
    return not name.startswith(".") and node.type not in s.CLASSES


def _foreign_definitions(before: DataFlow, after: DataFlow) -> Iterator[tuple[Origin, Pairs]]:
    """In the files that the role's code takes from, and those named like a changed one."""
    old, change = before.program, before.program.change
    taken = {e.file for flow in (before, after) for each in flow.touched.values() for e in each}
    near = [path for flow in (before, after) for path in flow.program.imported_by(change.code)]
    stems = {path.rpartition("/")[2].partition(".")[0] for path in change.code}
    namesakes = [path for stem in sorted(stems) for path in old.resolver.named(stem)]
    files = old.reach([*sorted(taken), *near, *namesakes])
    if len(change.foreign_code) <= _MAX_FILES:
        files += change.foreign_code
    files = [f for f in dict.fromkeys(files) if not (change.is_own(f) or is_test(f))][:_MAX_FILES]
    change.load(files)
    for module in filter(None, map(old.module, files)):
        for name, node in module.definitions.items():
            if _is_compared(name, node) and not module.is_test_at(node.row):
                yield Origin(module.path, name), _pairs(node)

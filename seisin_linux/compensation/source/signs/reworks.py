"""Reworks that are found by line, whatever the act. `comparison` finds the rest."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from ...change import Hunk
from ...rework import Force, Origin, Rework
from .. import syntax as s
from ..flow import DataFlow
from ..nodes import Node
from ..program import Codebase, Module
from ..sources import Sources
from .wording import code_on, rows_of

_NEAR = 3  # lines
_SKIP = re.compile(rb"\b(skip\w*|xfail|xit|todo|expectedFailure|ignore|Disabled)\b", re.IGNORECASE)
# A line that ends a test early, or that sets a variable anew from itself.
_EVADING = re.compile(rb"^[ \t]*(return;?\s*$|(?:let )?(\w+) (?:[-+*/]=|= .*\b\2\b))", re.MULTILINE)
_WORDING = ("string_fragment", "string_content", "comment")


def _sources_by_row(flow: DataFlow, path: str) -> dict[int, set[Origin]]:
    rows: dict[int, set[Origin]] = defaultdict(set)
    for node, scope in flow.nodes.items():
        if scope.file == path and (value := flow.value(node)):
            rows[node.row] |= value
    return rows


def _code_on(tree: Node, rows: range) -> list[str]:
    """The words of these lines, less the wording of strings and comments."""
    inside = (node for node in s.on_rows(tree, rows) if node.row in rows)
    code = (node for node in inside if node.type not in (*_WORDING, "string"))
    return [n.operator if n.children else s.text(n) for n in code if n.last_row in rows]


def _differs(old: Module, new: Module, hunk: Hunk) -> bool:
    """Texts that change places are more than wording."""
    was, now = code_on(old, hunk.old), code_on(new, hunk.new)
    is_crossed = was != now and sorted(was) == sorted(now)
    return is_crossed or _code_on(old.tree, hunk.old) != _code_on(new.tree, hunk.new)


def _first_code(tree: Node, rows: range) -> int:
    code = (node.row for node in s.on_rows(tree, rows) if node.type != "comment")
    return next((row for row in code if row in rows), rows.start)


def edited_uses(change: Sources, before: DataFlow, after: DataFlow) -> Iterator[Rework]:
    """Lines that handled a foreign value, and were edited in more than their wording."""
    for path in change.code:
        old, new = before.scopes.modules.get(path), after.scopes.modules.get(path)
        if not (old and new):
            continue
        sources = _sources_by_row(before, path)
        for hunk in change.hunks[path]:
            handled = sorted({source for row in hunk.old for source in sources.get(row, ())})
            if handled and not old.is_test_at(hunk.old.start) and _differs(old, new, hunk):
                for source in handled:
                    yield Rework(
                        path,
                        _first_code(new.tree, hunk.new) + 1,
                        source,
                        "edits a use of",
                        Force.SOME,
                        True,
                    )


def _function_around(tree: Node, row: int) -> Node | None:
    inside = (node for node in s.on_rows(tree, range(row, row + 1)) if node.row < row)
    return next((node for node in inside if node.type in s.FUNCTIONS), None)


def _behind(flow: DataFlow, test: Node | None, sources: dict[int, set[Origin]]) -> set[Origin]:
    """What a whole test takes, or else the code that it calls. A table of expectations stands far
    from the call, and a value may reach a result through a buffer."""
    if test is None:
        return set()
    taken = {each for row in range(test.row, test.last_row + 1) for each in sources.get(row, ())}
    return taken or _through_ours(flow, s.walk(test))


def _through_ours(flow: DataFlow, nodes: Iterable[Node]) -> set[Origin]:
    """What the role's functions take that these nodes call."""
    callees = (
        function
        for call in nodes
        if call in flow.own_calls and (callee := s.callee_of(call))
        for function in flow.scopes.callees(callee, flow.nodes[call])
    )
    reached = {each for function in callees for each in flow.reached_from(function)}
    return {source for each in reached for source in flow.touched[each]}


def _likeliest(
    flow: DataFlow, sources: set[Origin], behind: set[Origin], new_words: set[str]
) -> list[Origin]:
    """First what the test newly names, then what the code under test calls. A class or a constant
    is seldom the cause."""

    def rank(source: Origin) -> tuple[bool, bool, bool, Origin]:
        definition = flow.program.definition(source)
        is_function = source.is_route or bool(definition and definition.type in s.FUNCTIONS)
        is_named = source.symbol.rpartition(".")[2] in new_words
        return not is_named, source not in behind, not is_function, source

    return sorted(sources, key=rank)


def bent_tests(change: Sources, before: DataFlow, new: Codebase) -> Iterator[Rework]:
    """Existing tests that were changed or switched off, where a foreign value flows."""
    for path, module in before.scopes.modules.items():
        if path not in change.tests and not (path in change.code and module.test_rows):
            continue
        sources = _sources_by_row(before, path)
        tests = [scope for scope in list(before.calls) if scope.file == path]
        called = {each for scope in tests for each in before.reached_from(scope)}
        everywhere = set().union(*sources.values(), *(before.touched[each] for each in called))
        lines, old_words = new.read(path).splitlines(), s.words_in(module.tree.text)
        for hunk in change.hunks[path]:
            if path in change.code and not module.is_test_at(hunk.old.start):
                continue
            written = b"\n".join(lines[hunk.new.start : hunk.new.stop])
            test = _function_around(module.tree, hunk.old.start)
            if hunk.old or _SKIP.search(written) or (test and _EVADING.search(written)):
                rows = range(hunk.old.start - _NEAR, hunk.old.stop + _NEAR)
                near = {source for row in rows for source in sources.get(row, ())}
                near = near or _behind(before, test, sources)
                kind, force = "changes what a test expects of", Force.STRONG if near else Force.SOME
            elif test and not change.code:
                near = _behind(before, test, sources)
                kind, force = "changes how a test meets", Force.SOME
            else:
                continue
            met = near or everywhere or _imported(before, path)
            tested = hunk.old or (rows_of(test) if test else range(0))
            behind = _through_ours(before, s.on_rows(module.tree, tested))
            for source in _likeliest(before, met | behind, behind, s.words_in(written) - old_words):
                yield Rework(path, hunk.new.start + 1, source, kind, force, True)


def _imported(flow: DataFlow, test: str) -> set[Origin]:
    """Where no value was followed: the nearest foreign file that a test leads to."""
    files = (file for file in flow.program.reach([test]) if not flow.program.change.is_own(file))
    return set(map(Origin, islice(files, 1)))

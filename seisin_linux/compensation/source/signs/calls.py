"""Calls of another role's functions, from the functions that a change writes or edits.

By itself such a call is no sign. It becomes one if the owner's tests show the function to be
broken, and the caller takes pains over it.
"""

from collections.abc import Iterator

from ...rework import BUILDS_ON, Force, Rework
from .. import syntax as s
from ..flow import DataFlow
from ..nodes import Node
from ..scopes import Scope
from ..uses import is_correcting

_FORMATTING = ("Sprintf", "format", "formatted")


def new_calls(before: DataFlow, after: DataFlow) -> Iterator[Rework]:
    change = after.program.change
    first: dict[Scope, int] = {}
    for node, scope in after.written():
        if not after.is_test(node, scope):
            first.setdefault(scope, node.row)
    for call, sources in after.foreign_calls.items():
        if (scope := after.nodes[call]) not in first:
            continue
        row = call.row if change.is_changed(scope.file, call.row, call.row) else first[scope]
        is_prepared = any(_is_made_up(after, each, scope) for each in s.arguments_of(call))
        for source in sorted(sources):
            was, now = before.called[scope, source], after.called[scope, source]
            takes_pains = is_prepared or now > max(was, 1) or _is_explained(after, scope)
            force = Force.SOME if takes_pains else Force.PLAIN
            yield Rework(scope.file, row + 1, source, BUILDS_ON, force, bool(was))


def _is_made_up(flow: DataFlow, argument: Node, scope: Scope) -> bool:
    """The change computes it, as opposed to handing on what it was given."""
    is_changed = flow.program.change.is_changed
    given = (argument, *flow.scopes.given_to(argument, scope))
    return any(
        is_changed(scope.file, node.row, node.row) and _computes(flow, node)
        for each in given
        for node in s.walk(each)
    )


def _computes(flow: DataFlow, node: Node) -> bool:
    if node.type in s.CALLS:
        name = s.last_name(s.callee_of(node))
        return node in flow.own_calls or name in _FORMATTING or is_correcting(name)
    return node.type in (*s.BINARY, "template_substitution", "interpolation")


def _is_explained(flow: DataFlow, scope: Scope) -> bool:
    """A new comment stands among the function's statements."""
    function, is_changed = flow.scopes.functions.get(scope), flow.program.change.is_changed
    comments = (node for node in s.walk(function) if node.type == "comment") if function else ()
    return any(is_changed(scope.file, each.row, each.row) for each in comments)

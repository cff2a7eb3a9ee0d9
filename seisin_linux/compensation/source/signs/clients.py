"""A step that is added to a function which asks another role's server.

An answer passes through streams and buffers, where `flow` loses it. But such a function is there
to hand the answer on, so whatever it now computes, it computes from that.
"""

import re
from collections.abc import Iterator

from ...rework import Force, Origin, Rework
from .. import syntax as s
from ..flow import DataFlow
from ..routes import Routes
from ..scopes import Scope
from ..uses import is_correcting
from .shape import EditedFunction, Shapes
from .wording import is_literal, rows_of

_ASKING = re.compile(
    rb"\b(fetch\(|urlopen|requests\.|httpx\.|axios|http\.(Get|Post|NewRequest|get|request)"
    rb"|HTTPConnection|TcpStream|reqwest|ureq|openStream|openConnection|HttpRequest|new Socket)"
)
_ELSEWHERE = re.compile(rb"https?://(?!localhost|127\.)[\w-]+\.\w")
# What a client gets wrong by itself: how it asks, and how it reads the answer.
_PLUMBING = re.compile(
    r"(?i)(?!un).*(encode|quote|queryescape|pathescape|header|status|timeout|utf|charset).*"
    r"|close|flush|await|json|text|ok|method|throw|raise|err|errorf"
)


def added_steps(
    before: DataFlow, after: DataFlow, routes: Routes, shapes: Shapes
) -> Iterator[Rework]:
    change = after.program.change
    for path in filter(after.scopes.modules.__contains__, change.code):
        for function in shapes.written_in(path):
            body = s.field(function, "body")
            scope, edited = body and after.nodes.get(body), shapes.edited(path, function)
            if not (scope and edited and _computes(edited)) or after.is_test(function, scope):
                continue
            rows = (row for row in rows_of(function) if change.is_changed(path, row, row))
            line = next(rows, function.row) + 1
            for route in _asked(before, scope, routes) if scope in before.scopes.functions else ():
                yield Rework(path, line, route, "adds a step to its use of", Force.STRONG, True)


def _computes(edited: EditedFunction) -> bool:
    words = [token for token in edited.added if token[0].isalnum() and not is_literal(token)]
    corrects = any(is_correcting(word) and not _PLUMBING.fullmatch(word) for word in words)
    corrects = corrects or edited.does_a_step_twice
    if any(map(_PLUMBING.fullmatch, words)) and not (corrects or edited.is_rewritten):
        return False
    is_step = "(" in edited.added or "!" in edited.added or any(map(str.isdigit, words))
    return edited.growth > 0 and is_step


def _asked(flow: DataFlow, scope: Scope, routes: Routes) -> list[Origin]:
    """The addresses that a function spells or gets answers from; or else the only server."""
    function, reached = flow.scopes.functions[scope], flow.reached_from(scope)
    spelt = (flow.value(node) for node in s.walk(function) if node.type in s.STRINGS)
    for values in (spelt, [flow.touched[scope]], (flow.touched[each] for each in reached)):
        if found := sorted({each for value in values for each in value if each.is_route}):
            return found
    code = b"".join(flow.scopes.functions[each].text for each in reached)
    is_client = _ASKING.search(code) and not _ELSEWHERE.search(flow.program.read(scope.file))
    return routes.only_server if is_client else []

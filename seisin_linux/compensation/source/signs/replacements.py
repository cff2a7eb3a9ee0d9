"""Another role's code is put out of action: patched, overridden, or mocked in a test."""

import re
from collections.abc import Iterator

from ...rework import Force, Origin, Rework
from .. import syntax as s
from ..flow import NOTHING, DataFlow, Value
from ..nodes import Node
from ..scopes import Scope

_REPLACING = re.compile(
    r"(^|\.)(setattr|setitem|patch|patch\.(object|dict|multiple)|defineProperty|Object\.assign"
    r"|Reflect\.set|mock|doMock|mockModule|unstable_mockModule|mock\.(method|module|getter)|spyOn"
    r"|stub|sinon\.replace|proxyquire|spy|mockStatic|mockConstruction|when|create_autospec"
    r"|getDeclaredField|setField|ApplyFunc|ApplyMethod)$"
)
_STORING = {
    *("put", "putAll", "set", "update", "insert", "add", "append", "push", "unshift", "extend"),
    *("remove", "delete", "pop", "clear", "splice", "store", "Store", "setdefault", "replace"),
}
_REGISTRIES = re.compile(r"sys\.modules|require\.cache")
_ASSIGNMENTS = ("assignment", "assignment_expression")
_CONSTRUCTORS = ("__init__", "constructor")


def patches(flow: DataFlow) -> Iterator[Rework]:
    for node, scope, source, is_code in _replaced(flow):
        if not flow.is_test(node, scope):
            force = Force.DECISIVE if is_code else Force.STRONG
            yield Rework(scope.file, node.row + 1, source, "patches", force, True)


def mocks(flow: DataFlow) -> Iterator[Rework]:
    for node, scope, source, _ in _replaced(flow):
        if flow.is_test(node, scope):
            yield Rework(scope.file, node.row + 1, source, "mocks", Force.STRONG, True)


def overrides(before: DataFlow, after: DataFlow) -> Iterator[Rework]:
    """A new subclass redefines a method, and is made where the class itself was."""
    made, still = ({e for _, e in flow.called.elements()} for flow in (before, after))
    for scope, function in after.scopes.functions.items():
        old = before.scopes.modules.get(scope.file)
        is_unnamed = any(node.type == "new_expression" for node in s.above(function))
        is_old = old and s.class_name(function) in old.definitions
        if after.is_test(function, scope) or (
            scope in before.scopes.functions if is_unnamed else is_old
        ):
            continue
        for base in after.bases(function, scope) & made:
            source = base._replace(symbol=f"{base.symbol}.{scope.names[-1]}")
            if after.program.definition(source) and not scope.names[-1].endswith(_CONSTRUCTORS):
                force = Force.SOME if base in still and not is_unnamed else Force.STRONG
                line = (s.field(function, "name") or function).row + 1
                yield Rework(scope.file, line, source, "overrides", force, True)


def _replaced(flow: DataFlow) -> Iterator[tuple[Node, Scope, Origin, bool]]:
    """Each with whether what is replaced is code, as opposed to a setting or a table."""
    for node, scope in flow.written():
        found = NOTHING
        callee = s.callee_of(node) if node.type in s.CALLS else None
        holder = callee and s.field(callee, "object")
        if node.type in _ASSIGNMENTS and (target := s.field(node, "left")):
            found = _assigned(flow, target, scope) or _shared(flow, target, scope)
        elif holder and s.last_name(callee) == "getDeclaredField":
            found = flow.within(holder)
        elif callee and _REPLACING.search(s.text(callee)):
            found = _named(flow, s.arguments_of(node), scope)
        elif holder and s.last_name(callee) in _STORING and _is_statement(node):
            is_function = holder.type in s.NAMES and not _is_variable(flow, holder)
            found = NOTHING if is_function else _shared(flow, holder, scope)
        for source in sorted(found):
            definition = flow.program.definition(source)
            is_code = definition and definition.type in s.FUNCTIONS | s.CLASSES
            yield node, scope, source, bool(is_code)


def _is_statement(call: Node) -> bool:
    return bool(call.parent and call.parent.type in ("expression_statement", "module", "block"))


def _is_variable(flow: DataFlow, name: Node) -> bool:
    """As opposed to a module or a class, whose `put` is a function that it offers."""
    definitions = map(flow.program.definition, flow.value(name))
    return any(each and each.type not in s.CLASSES for each in definitions)


def _shared(flow: DataFlow, place: Node, scope: Scope) -> Value:
    """Their variable or class that a place lies in, such as `Table` of `Table.rows["a"]`."""
    module = flow.scopes.modules[scope.file]
    if place.type in s.NAMES and place.field == "left":
        # Only in Go does an assignment reach the variable of another file.
        source = module.names.get(s.text(place)) if scope.file.endswith(".go") else None
        return flow.foreign(*source) if source and not _is_local(flow, place, scope) else NOTHING
    inner: Node | None = place
    while inner and inner.type in s.MEMBERS | s.SUBSCRIPTS | s.NAMES:
        if isinstance(meaning := flow.scopes.meaning(inner, scope), Origin):
            return flow.foreign(*meaning)
        inner = s.field(inner, "object", "value")
    return NOTHING


def _is_local(flow: DataFlow, name: Node, scope: Scope) -> bool:
    function = flow.scopes.functions.get(scope)
    nodes = s.walk(function) if function else ()
    declaring = (n for n in nodes if n.type in ("variable_declarator", "parameter_declaration"))
    return any(s.text(name) in s.bound_names(node) for node in declaring)


def _assigned(flow: DataFlow, target: Node, scope: Scope) -> Value:
    if target.type in s.SUBSCRIPTS and _REGISTRIES.match(s.text(target)):
        return _named(flow, [n for n in s.walk(target) if n.type == "string"], scope)
    if target.type not in s.MEMBERS:
        return NOTHING
    if isinstance(meaning := flow.scopes.meaning(target, scope), Origin):
        return flow.foreign(*meaning)
    if not scope.file.endswith((".py", *s.SCRIPT_ENDINGS)):
        return NOTHING  # there, a field may share a method's name, and no method can be assigned
    files = {holder.file for holder in flow.value(s.field(target, "object"))}
    methods = (flow.program.method(file, s.last_name(target)) for file in files)
    return NOTHING.union(*(flow.foreign(*each) for each in methods if each and each.file in files))


def _named(flow: DataFlow, arguments: list[Node], scope: Scope) -> Value:
    """What `patch("a.b.c")`, `mock("../a/b")`, `mock(B.class)` or `setattr(b, "c")` replaces."""
    if not arguments:
        return NOTHING
    first, *rest = arguments
    name = s.unquoted(rest[0]) if rest and rest[0].type == "string" else ""
    resolver = flow.program.resolver
    if first.type == "string" and not scope.file.endswith(".py"):
        return flow.foreign(resolver.script(scope.file, s.unquoted(first)))
    if first.type == "string":
        names = s.unquoted(first).split(".")
        for size in range(len(names), 0, -1):
            if file := resolver.python(scope.file, ".".join(names[:size])):
                return flow.foreign(file, ".".join(names[size:]))
        return NOTHING
    module = flow.scopes.modules[scope.file].names.get(s.text(first))
    if module and not module.symbol:  # also one of the role's own, which imported the name
        return flow.foreign(module.file, name)
    holders = flow.value(first)
    methods = {flow.program.method(each.file, name) for each in holders if name}
    if found := NOTHING.union(*(flow.foreign(*method) for method in methods if method)):
        return found
    return holders if flow.is_test(first, scope) or module else NOTHING

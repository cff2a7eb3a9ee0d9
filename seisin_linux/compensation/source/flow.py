"""Follow values from other roles' files through the role's own code.

The analysis ignores the order of statements and the caller of a function: it may see a value
where none arrives, which costs little, as only what differs between two versions counts.
"""

from collections import defaultdict
from collections.abc import Iterable

from tree_sitter import Node

from ..rework import Origin
from . import syntax as s
from .imports import required
from .program import Codebase
from .scopes import Scope, Scopes, Variable

Value = frozenset[Origin]
NOTHING: Value = frozenset()

_MAX_PASSES = 6
_MAX_SOURCES = 12
_RESULT = "<result>"
_ASSIGNMENTS = {
    *("variable_declarator", "assignment", "assignment_expression", "named_expression"),
    *("augmented_assignment", "augmented_assignment_expression"),
    *("for_in_statement", "for_in_clause", "for_statement"),
}
_FIELDS = ("field_definition", "public_field_definition")
_STATEMENTS = ("statement", "block", "declaration", "definition", "clause", "body")
_PROPERTY_MARKS = ("accessibility_modifier", "readonly")  # TypeScript's `constructor(private x)`
_COLLECTING = {"push", "append", "add", "extend", "set", "unshift", "insert", "update"}


class DataFlow:
    def __init__(self, program: Codebase, paths: Iterable[str]):
        self._program = program
        self.scopes = Scopes(filter(None, map(program.module, paths)))
        self._held: dict[Variable, Value] = defaultdict(frozenset)
        self._values: dict[Node, Value] = {}
        self.touched: dict[Scope, set[Origin]] = defaultdict(set)
        self.calls: dict[Scope, set[Scope]] = defaultdict(set)
        self.nodes: dict[Node, Scope] = {}
        for _ in range(_MAX_PASSES):
            known = dict(self._held)
            for module in self.scopes.modules.values():
                self._visit(module.tree, Scope(module.path))
            if known == self._held:
                break

    def value(self, node: Node | None) -> Value:
        return self._values.get(node, NOTHING) if node else NOTHING

    def within(self, node: Node | None) -> Value:
        return NOTHING.union(*map(self.value, s.walk(node))) if node else NOTHING

    def reached_from(self, scope: Scope) -> set[Scope]:
        found, pending = {scope}, [scope]
        while pending:
            new = self.calls[pending.pop()] - found
            found |= new
            pending += new
        return found

    def _visit(self, node: Node | None, scope: Scope) -> Value:
        if node is None or node.type in s.IMPORTS or node.type == "comment":
            return NOTHING
        self.nodes[node] = scope
        if value := self._evaluate(node, scope):
            if len(value) > _MAX_SOURCES:
                # A value that is made of everything says nothing about any one source.
                value = self.value(node)
            self._values[node] = value
            self.touched[scope] |= value
        return value

    def _evaluate(self, node: Node, scope: Scope) -> Value:
        kind = node.type
        if kind in s.FUNCTIONS:
            return self._function(node, scope)
        if kind in _ASSIGNMENTS and s.field(node, "name", "left"):
            return self._assignment(node, scope)
        if kind in _FIELDS:
            name = s.text(s.field(node, "name", "property"))
            self._held[Scope(scope.file), f".{name}"] |= self._visit(s.field(node, "value"), scope)
            return NOTHING
        if kind in s.CALLS:
            return self._call(node, scope)
        if kind in s.NAMES or kind in s.MEMBERS:
            return self._name(node, scope)
        if kind == "keyword_argument":
            return self._visit(s.field(node, "value"), scope)
        value = NOTHING.union(*(self._visit(child, scope) for child in node.named_children))
        if kind == "string" and not value:
            return self._foreign(self._program.resolver.data(scope.file, s.unquoted(node)))
        if kind in ("return_statement", "yield", "yield_expression"):
            self._held[scope, _RESULT] |= value
        return NOTHING if kind.endswith(_STATEMENTS) else value

    def _foreign(self, file: str | None, symbol: str = "") -> Value:
        foreign = file and not self._program.change.is_own(file)
        return frozenset([Origin(file, symbol)]) if file and foreign else NOTHING

    def _name(self, node: Node, scope: Scope) -> Value:
        meaning = self.scopes.meaning(node, scope)
        if isinstance(meaning, Origin):
            return self._foreign(*meaning)
        if meaning:
            # A getter, or a function that is handed on, stands for what it returns.
            function = meaning[0].inner(meaning[1].lstrip("."))
            return self._held[meaning] | self._held[function, _RESULT]
        if node.type in s.MEMBERS:
            holder = self._visit(s.field(node, "object"), scope)
            return frozenset(_member(source, s.last_name(node)) for source in holder)
        word = s.text(node)
        offered = (f for f in self.scopes.modules[scope.file].stars if self._defines(f, word))
        return self._foreign(next(offered, None), word)

    def _defines(self, file: str, name: str) -> bool:
        module = self._program.module(file)
        tops = s.parts(module.tree) if module else []
        return any(s.text(s.field(top, "name")) == name for top in tops)

    def _function(self, node: Node, scope: Scope) -> Value:
        name = s.function_name(node)
        inner = scope.inner(name) if name else scope
        for parameter in s.parameters(node):
            self._bind(parameter, self._visit(s.field(parameter, "value", "right"), scope), inner)
            if any(child.type in _PROPERTY_MARKS for child in parameter.children):
                for each in s.bound_names(parameter):
                    self._held[Scope(scope.file), f".{each}"] |= self._held[inner, each]
        body = s.field(node, "body")
        value = self._visit(body, inner)
        if name:
            self._held[inner, _RESULT] |= value
            return NOTHING
        returns = (n for n in s.walk(node) if n.type == "return_statement")
        return value.union(*(self.value(part) for n in returns for part in s.parts(n)))

    def _assignment(self, node: Node, scope: Scope) -> Value:
        target, given = s.field(node, "name", "left"), s.field(node, "value", "right")
        assert target
        if given and required(s.bare(given)) is not None:
            return NOTHING
        value = self._visit(given, scope)
        if target.type in s.MEMBERS | s.SUBSCRIPTS or node.type.startswith("augmented"):
            self._visit(target, scope)
        self._bind(target, value, scope)
        for rest in filter(None, (s.field(node, "body"), s.field(node, "alternative"))):
            self._visit(rest, scope)
        return value if node.type in ("named_expression", "assignment_expression") else NOTHING

    def _bind(self, target: Node, value: Value, scope: Scope) -> None:
        if not value:
            return
        meanings = [self.scopes.named(name, scope) for name in s.bound_names(target)]
        if target.type in s.MEMBERS | s.SUBSCRIPTS:
            holder = s.field(target, "object", "value")
            meanings = [self.scopes.meaning(target, scope)]
            if holder and not meanings[0]:
                self._bind(holder, value, scope)
        for meaning in meanings:
            if meaning and not isinstance(meaning, Origin):
                self._held[meaning] |= value

    def _call(self, node: Node, scope: Scope) -> Value:
        if (module := required(node)) is not None:
            return self._foreign(self._program.resolver.script(scope.file, module))
        callee = s.field(node, "function", "constructor")
        arguments = arguments_of(node)
        if callee is None:
            return NOTHING
        called = self._visit(callee, scope)
        values = [self._visit(argument, scope) for argument in arguments]
        given = NOTHING.union(*values)
        if own := self.scopes.callees(s.bare(callee), scope):
            for function in own:
                self._enter(function, arguments, values, scope)
            return called.union(*(self._held[function, _RESULT] for function in own))
        for argument in arguments:
            self._hand_to_callback(argument, called | given, scope)
        holder = s.field(callee, "object")
        if holder and s.last_name(callee) in _COLLECTING:
            self._bind(holder, given, scope)
        return called | given

    def _enter(
        self, function: Scope, arguments: list[Node], values: list[Value], at: Scope
    ) -> None:
        self.calls[at].add(function)
        taken = s.parameters(self.scopes.functions[function])
        for position, (argument, value) in enumerate(zip(arguments, values, strict=True)):
            keyword = s.field(argument, "name") if argument.type == "keyword_argument" else None
            for parameter in [keyword] if keyword else taken[position : position + 1]:
                self._bind(parameter, value, function)

    def _hand_to_callback(self, argument: Node, value: Value, scope: Scope) -> None:
        if argument.type in s.FUNCTIONS:
            for parameter in s.parameters(argument):
                self._bind(parameter, value, scope)
        elif argument.type in s.NAMES:
            for function in self.scopes.callees(argument, scope):
                self._enter(function, [argument], [value], scope)


def _member(source: Origin, name: str) -> Origin:
    """A module's or a class's member is a source of its own; a result's field is not."""
    symbol = source.symbol
    is_class = symbol[:1].isupper() and not symbol.isupper() and "." not in symbol
    return source._replace(symbol=f"{symbol}.{name}" if is_class else symbol or name)


def arguments_of(call: Node) -> list[Node]:
    listed = s.field(call, "arguments")
    if listed and listed.type not in ("arguments", "argument_list"):
        return [listed]  # a generator, or a tagged template
    return s.parts(listed)

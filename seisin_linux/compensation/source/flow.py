"""Follow values from other roles' files through the role's own code.

The analysis ignores the order of statements and the caller of a function: it may see a value
where none arrives, which costs little, as only what differs between two versions counts.

A `direct` flow follows a value only while it is as its owner gave it: through variables, fields and
calls, but not into a sum or a text that is made of it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from ..change import is_test
from ..rework import Origin
from . import syntax as s
from .imports import required
from .nodes import Node
from .program import Codebase
from .routes import Routes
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
_NO_BASE = ("name", "interfaces", "arguments")
_COMPUTED = {*s.BINARY, *s.UNARY, *s.STRINGS, "object", "dictionary"}
# Every language's own types have such methods, so the name does not tell whose method it is.
COMMON_METHODS = _COLLECTING | {
    *("get", "put", "map", "filter", "find", "join", "split", "format", "items", "keys", "values"),
    *("len", "length", "size", "next", "iter", "clone", "copy", "pop", "remove", "clear", "sort"),
    *("read", "write", "close", "replace", "index", "count", "contains", "equals", "parse", "new"),
    *("toString", "String", "Error", "isEmpty", "is_empty", "from", "into", "fmt", "strip", "trim"),
    *("forEach", "reduce", "then", "catch", "some", "every", "has", "call", "apply", "test", "on"),
}
# Calls of the language's own that hand back what they are given.
_PASSING = re.compile(
    r"(?i)list|dict|tuple|set|str(ing)?|int\d*|float\d*|bool|number|decimal|bigint|parse\w*|loads?"
    r"|from|of|valueOf|some|ok|resolve|all|sorted|reversed|enumerate|zip|iter|next|entries|values"
    r"|(deep)?copy|ArrayList|structuredClone|round|floor|ceil|abs|min|max|len"
)


class DataFlow:
    def __init__(self, program: Codebase, scopes: Scopes, routes: Routes, *, direct: bool):
        self.program, self._routes, self._direct = program, routes, direct
        self.scopes = scopes
        self._held: dict[Variable, Value] = defaultdict(frozenset)
        self._fields: dict[str, Value] = defaultdict(frozenset)  # by their declared types
        self._values: dict[Node, Value] = {}
        self.touched: dict[Scope, set[Origin]] = defaultdict(set)
        self.calls: dict[Scope, set[Scope]] = defaultdict(set)
        self.own_calls: set[Node] = set()
        self.foreign_calls: dict[Node, Value] = {}
        self.nodes: dict[Node, Scope] = {}
        for _ in range(_MAX_PASSES):
            known = _filled(self._held), dict(self._fields)
            for module in self.scopes.modules.values():
                self._visit(module.tree, Scope(module.path))
            if known == (_filled(self._held), self._fields):
                break

    def value(self, node: Node | None) -> Value:
        return self._values.get(node, NOTHING) if node else NOTHING

    def within(self, node: Node | None) -> Value:
        return NOTHING.union(*map(self.value, s.walk(node))) if node else NOTHING

    def result(self, scope: Scope) -> Value:
        return self._held[scope, _RESULT]

    def held_by(self, name: Node, scope: Scope) -> Value:
        meaning = self.scopes.meaning(name, scope)
        return self._held[meaning] if meaning and not isinstance(meaning, Origin) else NOTHING

    def is_test(self, node: Node, scope: Scope) -> bool:
        file = scope.file
        return is_test(file) or self.scopes.modules[file].is_test_at(node.row)

    def written(self) -> Iterator[tuple[Node, Scope]]:
        """The nodes that start on a line of the change."""
        changed = self.program.change.is_changed
        return ((n, at) for n, at in list(self.nodes.items()) if changed(at.file, n.row, n.row))

    def reached_from(self, scope: Scope) -> set[Scope]:
        found, pending = {scope}, [scope]
        while pending:
            new = self.calls[pending.pop()] - found
            found |= new
            pending += new
        return found

    @cached_property
    def called(self) -> Counter[tuple[Scope, Origin]]:
        """How often each function calls each foreign one."""
        calls = self.foreign_calls.items()
        return Counter((self.nodes[node], source) for node, value in calls for source in value)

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
            return NOTHING if node in self.scopes.skipped else self._function(node, scope)
        if kind in _ASSIGNMENTS and s.field(node, "name", "left"):
            return self._assignment(node, scope)
        if kind in _FIELDS:
            name = s.text(s.field(node, "name", "property"))
            self._held[Scope(scope.file), f".{name}"] |= self._visit(s.field(node, "value"), scope)
            self._fields[name] |= self._typed(node, scope)
            return NOTHING
        if kind in s.CALLS:
            return self._call(node, scope)
        if kind in s.NAMES or kind in s.MEMBERS:
            return self._name(node, scope)
        if kind == "keyword_argument":
            return self._visit(s.field(node, "value"), scope)
        children = [
            child
            for child in s.parts(node)
            if kind in s.CLASSES or child.field not in s.TYPE_FIELDS
        ]
        values = [self._visit(child, scope) for child in children]
        value = NOTHING.union(*values)
        if kind in s.STRINGS and (named := self._named_by(node, scope)):
            return named
        if kind in ("return_statement", "yield", "yield_expression"):
            self._held[scope, _RESULT] |= value
        elif kind == "as_pattern" and values:
            self._bind(children[-1], values[0], scope)
        elif kind == "match_expression" and values:
            for arm in s.parts(children[-1]):
                self._bind(s.field(arm, "pattern") or arm, values[0], scope)
        elif kind == "block_expression":
            return values[-1] if values else NOTHING
        if self._direct and kind in _COMPUTED and not s.is_pointing(node):
            # An address that is put together still leads to its route.
            return _routes_in(value)
        return NOTHING if kind.endswith(_STATEMENTS) else value

    def _named_by(self, string: Node, scope: Scope) -> Value:
        """A string may name a file, such as a table of rates, or an address."""
        if b"/" in string.text and (route := self._routes.serving(s.text(string))):
            return frozenset([route])
        return self.foreign(self.program.resolver.data(scope.file, s.unquoted(string)))

    def foreign(self, file: str | None, symbol: str = "") -> Value:
        origin = file and self.program.located(Origin(file, symbol))
        is_foreign = origin and not self.program.change.is_own(origin.file)
        return frozenset([origin]) if origin and is_foreign else NOTHING

    def _typed(self, node: Node, scope: Scope) -> Value:
        """The foreign types that a parameter, a field or a variable is declared with."""
        declared = s.field(node, "type") or (node.parent and s.field(node.parent, "type"))
        names = self.scopes.modules[scope.file].names
        meant = (names.get(s.text(each)) for each in s.walk(declared)) if declared else ()
        return NOTHING.union(*(self.foreign(*each) for each in meant if each and each.symbol))

    def _name(self, node: Node, scope: Scope) -> Value:
        meaning = self.scopes.meaning(node, scope)
        name = s.last_name(node)
        if isinstance(meaning, Origin):
            is_called = node.field in ("function", "constructor")  # a module's default export
            return self.foreign(meaning.file, meaning.symbol or (name if is_called else ""))
        if meaning:
            # A getter, or a function that is handed on, stands for what it returns.
            function = meaning[0].inner(meaning[1].lstrip("."))
            declared = self._fields.get(name, NOTHING) if node.type in s.MEMBERS else NOTHING
            return self._held[meaning] | self._held[function, _RESULT] | declared
        if node.type in s.MEMBERS:
            holder = s.field(node, "object")
            value = self._visit(holder, scope)
            if holder and s.text(holder) in ("super", "super()"):
                value = self.bases(node, scope)
            members = (self._member(source, name, node.field == "function") for source in value)
            return NOTHING.union(*members) or self._fields.get(name, NOTHING)
        stars = self.scopes.modules[scope.file].stars
        offered = (self.program.located(Origin(file, name)) for file in stars)
        found = next(filter(self.program.definition, offered), None)
        return self.foreign(*found) if found else NOTHING

    def bases(self, inside: Node, scope: Scope) -> Value:
        """The foreign classes that the class around a node extends."""
        around = next((n.parent for n in s.above(inside) if _is_class_body(n)), None)
        heads = (n for n in s.parts(around) if n.field not in _NO_BASE and not _is_class_body(n))
        meant = (self.scopes.meaning(node, scope) for head in heads for node in s.walk(head))
        return NOTHING.union(*(self.foreign(*each) for each in meant if isinstance(each, Origin)))

    def _member(self, source: Origin, name: str, is_called: bool) -> Value:
        """A module's or a class's member, and a result's method, is a source of its own; a
        result's field is not."""
        if not source.symbol:
            return self.foreign(source.file, name)
        definition = self.program.definition(source)
        is_class = bool(definition and definition.type in s.CLASSES)
        sibling = source._replace(symbol=f"{source.symbol.partition('.')[0]}.{name}")
        if is_called and self.program.definition(sibling):  # such as `next().String()`
            return self.foreign(*sibling)
        if is_called and (is_class or name not in COMMON_METHODS) and not source.is_route:
            exact = source._replace(symbol=f"{source.symbol}.{name}")
            method = exact if self.program.definition(exact) else None
            if method := method or self.program.method(source.file, name):
                return self.foreign(*method)
            return frozenset([source])
        return frozenset(
            [source._replace(symbol=f"{source.symbol}.{name}") if is_class else source]
        )

    @cached_property
    def _foreign_methods(self) -> dict[str, Value]:
        """By name, for an object of which nothing is known, such as a parameter with no type."""
        modules = self.scopes.modules.values()
        imported = {o for m in modules for each in m.names.values() for o in self.foreign(*each)}
        found: dict[str, Value] = defaultdict(frozenset)
        for module in filter(None, map(self.program.module, {each.file for each in imported})):
            for name in module.definitions:
                owner, _, method = name.partition(".")
                if owner and method and method not in COMMON_METHODS:
                    found[method] |= {Origin(module.path, name)}
        return {name: value for name, value in found.items() if len(value) == 1}

    def _function(self, node: Node, scope: Scope) -> Value:
        name = s.function_name(node)
        inner = scope.inner(name) if name else scope
        for parameter in s.parameters(node):
            default = self._visit(s.field(parameter, "value", "right"), scope)
            self._bind(parameter, default | self._typed(parameter, scope), inner)
            marks = (*parameter.words, *(child.type for child in parameter.children))
            if any(mark in _PROPERTY_MARKS for mark in marks):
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
        value = self._visit(given, scope) or self._typed(node, scope)
        in_place = node.type.startswith("augmented")
        if target.type in s.MEMBERS | s.SUBSCRIPTS or in_place:
            self._visit(target, scope)
        if not (in_place and self._direct):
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
            if holder and not meanings[0] and not self._direct:
                self._bind(holder, value, scope)
        for meaning in meanings:
            if meaning and not isinstance(meaning, Origin):
                self._held[meaning] |= value

    def _call(self, node: Node, scope: Scope) -> Value:
        if (module := required(node)) is not None:
            return self.foreign(self.program.resolver.script(scope.file, module))
        callee, arguments = s.callee_of(node), s.arguments_of(node)
        if callee is None:
            return NOTHING
        called = self._visit(callee, scope)
        values = [self._visit(argument, scope) for argument in arguments]
        given, name = NOTHING.union(*values), s.last_name(callee)
        theirs = self._called_by_name(callee, called, scope)
        own = [] if theirs else self.scopes.callees(callee, scope)
        self.own_calls.discard(node)
        if own:
            self.own_calls.add(node)
            for function in own:
                self._enter(function, arguments, values, scope)
            result = called.union(*(self._held[function, _RESULT] for function in own))
            # One helper fetches every address, and each caller gets its own answer.
            return _routes_in(given & result) or result
        if not called and callee.type in s.MEMBERS and name in self._foreign_methods:
            theirs = called = self._values[callee] = self._foreign_methods[name]
        if theirs:
            self.foreign_calls[node] = theirs
        holder = s.field(callee, "object")
        for argument in arguments:
            self._hand_to_callback(argument, called | given, scope)
            if s.is_pointing(argument):  # Go's `Decode(&into)`
                self._bind(argument, called | given, scope)
        if holder and name in _COLLECTING:
            self._bind(holder, given, scope)
        if not self._direct:
            return called | given
        passed = next(filter(None, values), NOTHING)
        return called or (passed if _PASSING.fullmatch(name) else _routes_in(given))

    def _called_by_name(self, callee: Node, called: Value, scope: Scope) -> Value:
        """The foreign functions that a call names, as opposed to results that it is made on."""
        if isinstance(self.scopes.meaning(callee, scope), Origin):
            return called
        name = s.last_name(callee)
        if callee.type not in s.MEMBERS or self.scopes.meaning(callee, scope):
            return NOTHING
        return frozenset(each for each in called if each.symbol.rpartition(".")[2] == name)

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
        elif argument.type in s.NAMES or s.field(argument, "property"):
            for function in self.scopes.callees(argument, scope):
                self._enter(function, [argument], [value], scope)


def _is_class_body(node: Node) -> bool:
    """Also that of Java's `new Base() {}`."""
    is_body = node.field == "body" and node.parent and node.parent.type in s.CLASSES
    return bool(is_body) or node.type == "class_body"


def _routes_in(value: Value) -> Value:
    return frozenset(source for source in value if source.is_route)


def _filled(held: dict[Variable, Value]) -> dict[Variable, Value]:
    return {variable: value for variable, value in held.items() if value}

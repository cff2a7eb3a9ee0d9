"""What the role's code does with the values that it takes from other roles' files."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node

from ..rework import Force, Origin
from . import syntax as s
from .flow import NOTHING, DataFlow, Value, arguments_of
from .scopes import Scope


class Act(NamedTuple):
    kind: str
    detail: str  # the same for the same act, wherever it stands and whatever things are called
    force: Force
    value: Value
    kept: Node | None = None  # what is left of the expression when the act is taken out


class Use(NamedTuple):
    source: Origin
    scope: Scope
    node: Node
    act: Act


CALL = "changes what it passes to"
READ = "reads another part of"
OVERWRITE = "overwrites"
_ARITHMETIC = {"+", "-", "*", "/", "//", "%", "**", "<<", ">>", "^", "&", "|"}
_LOGIC = {"||", "??", "or", "&&", "and"}
_MUTATING = {"sort", "reverse", "pop", "shift", "splice", "remove", "push", "append", "unshift"}
_RESHAPING = _MUTATING | {
    *("replace", "replaceAll", "trim", "trimStart", "trimEnd", "slice", "substring", "substr"),
    *("filter", "concat", "toSorted", "toReversed", "toLowerCase", "flat", "split"),
    *("strip", "lstrip", "rstrip", "lower", "removeprefix", "removesuffix", "sub"),
    *("sorted", "reversed", "abs", "Set", "set", "fromkeys", "decodeURIComponent", "unquote"),
    *("unescape", "setdefault", "assign", "astimezone", "normalize", "translate", "catch"),
    *("setDate", "setMonth", "setHours", "setUTCDate", "setUTCMonth", "setUTCHours"),
}
_CONVERTING = {
    *("toUpperCase", "upper", "title", "capitalize"),
    *("round", "floor", "ceil", "trunc", "min", "max", "int", "float", "Number", "parseInt"),
    *("parseFloat", "parse", "loads", "padStart", "padEnd", "zfill", "decode", "encode", "dict"),
}
_READING = {
    *("map", "forEach", "reduce", "then", "join", "toFixed", "toString", "format", "includes"),
    *("items", "keys", "values", "entries", "some", "every", "find", "startsWith", "startswith"),
}
_CHOICES = ("if_statement", "elif_clause", "ternary_expression", "conditional_expression")
_SPREADS = ("spread_element", "dictionary_splat")


def uses_in(flow: DataFlow) -> Iterator[Use]:
    readers = {scope: _Reader(flow, scope) for scope, sources in flow.touched.items() if sources}
    for node, scope in flow.nodes.items():
        for act in readers[scope].acts(node) if scope in readers else ():
            yield from (Use(source, scope, node, act) for source in sorted(act.value))


class _Reader:
    def __init__(self, flow: DataFlow, scope: Scope):
        self._flow = flow
        self._scope = scope

    def _shape(self, *nodes: Node) -> str:
        return ", ".join(self._flow.scopes.shape(node, self._scope) for node in nodes)

    def acts(self, node: Node) -> Iterator[Act]:
        kind, value = node.type, self._flow.value(node)
        if kind in s.BINARY or kind.startswith("augmented_assignment"):
            yield from self._binary(node)
        elif kind in s.UNARY and s.operator(node) != "typeof":
            yield Act("inverts", s.operator(node), Force.STRONG, value, s.parts(node)[0])
        elif kind in s.CALLS:
            yield from self._call(node)
        elif kind in s.SUBSCRIPTS and (cut := s.field(node, "subscript")) and cut.type == "slice":
            whole = s.field(node, "value")
            yield Act("reshapes", self._shape(cut), Force.STRONG, self._flow.value(whole), whole)
        elif kind in s.MEMBERS | s.SUBSCRIPTS:
            key = s.field(node, "index", "subscript")
            whole = s.field(node, "object", "value")
            part = self._shape(key) if key else s.last_name(node)
            if not (node.parent and s.field(node.parent, "function") == node):
                yield Act(READ, part, Force.PLAIN, self._flow.value(whole))
            if whole and self._flow.value(key):
                yield Act("translates", self._shape(whole), Force.SOME, self._flow.value(key), key)
        elif kind in ("assignment", "assignment_expression"):
            yield from self._overwrite(s.field(node, "left"))
        elif kind in ("object", "dictionary", "array", "list"):
            yield from self._literal(node)
        elif kind in _CHOICES:
            yield from self._choice(node)
        elif kind == "try_statement" and any(
            c.type[:5] in ("catch", "excep") for c in s.parts(node)
        ):
            yield Act(
                "catches the errors of", "", Force.STRONG, self._flow.within(s.parts(node)[0])
            )
        elif kind in ("template_substitution", "interpolation") and node.parent:
            words = (s.text(p) for p in s.parts(node.parent) if p.type != kind)
            yield Act("adds text to", "".join(words), Force.PLAIN, value)
        elif kind in ("switch_statement", "match_statement"):
            subject = self._flow.value(s.field(node, "value", "subject"))
            cases = self._shape(*s.parts(s.field(node, "body"))) if subject else ""
            yield Act("changes the cases of", cases, Force.SOME, subject)
        elif kind == "if_clause" and node.parent:
            yield Act("reshapes", "filter", Force.STRONG, self._flow.within(node))

    def _binary(self, node: Node) -> Iterator[Act]:
        sides, sign = s.parts(node), s.operator(node)
        if len(sides) != 2:
            return
        in_place = node.type.startswith("augmented")
        sign = sign.removesuffix("=") if in_place else sign
        for side, other in (sides, sides[::-1]):
            if not (value := self._flow.value(side)):
                continue
            fixed = self._flow.scopes.constant(other, self._scope)
            detail = f"{sign} {self._shape(other) if fixed else '_'}"
            if sign in _LOGIC:
                yield Act("overrides", sign, Force.STRONG, value, side)
            elif sign not in _ARITHMETIC:
                yield Act("compares", f"{sign} {self._shape(other)}", Force.SOME, value)
            elif s.bare(other).type in s.STRINGS:
                yield Act("adds text to", sign, Force.PLAIN, value, side)
            else:
                yield Act(
                    "recalculates", detail, Force.STRONG if fixed else Force.SOME, value, side
                )

    def _call(self, node: Node) -> Iterator[Act]:
        callee, arguments = s.field(node, "function", "constructor"), arguments_of(node)
        if callee is None or self._flow.scopes.callees(s.bare(callee), self._scope):
            return
        name, holder = s.last_name(callee), s.field(callee, "object")
        imported = isinstance(self._flow.scopes.meaning(callee, self._scope), Origin)
        if not imported and name in _RESHAPING | _CONVERTING:
            operands = [holder] if holder and name in _MUTATING else [holder, *arguments]
            if kept := next(filter(self._flow.value, operands), None):
                force = Force.STRONG if name in _RESHAPING else Force.SOME
                yield Act("reshapes", name, force, self._flow.value(kept), kept)
        elif imported or name not in _READING:
            shapes = "\0".join(map(self._shape, arguments))
            yield Act(CALL, shapes, Force.PLAIN, self._flow.value(callee))
            if arguments and not self._flow.value(callee):
                force = Force.SOME if name == "get" else Force.PLAIN
                yield Act("converts", name, force, self._flow.value(arguments[0]), arguments[0])

    def _overwrite(self, target: Node | None) -> Iterator[Act]:
        if target is None or target.type not in s.MEMBERS | s.SUBSCRIPTS:
            return
        meaning = self._flow.scopes.meaning(target, self._scope)
        holder = target if isinstance(meaning, Origin) else s.field(target, "object", "value")
        yield Act(OVERWRITE, s.last_name(target), Force.STRONG, self._flow.value(holder))

    def _literal(self, node: Node) -> Iterator[Act]:
        """`{...theirs, field: mine}` and `[...theirs, more]`."""
        members = s.parts(node)
        spread = [part for part in members if part.type in (*_SPREADS, "list_splat")]
        if spread and len(members) > 1:
            yield Act(OVERWRITE, "", Force.STRONG, NOTHING.union(*map(self._flow.value, spread)))

    def _choice(self, node: Node) -> Iterator[Act]:
        """A branch that gives another answer, depending on their value or on what it is made of."""
        branches = s.parts(node)
        condition = s.field(node, "condition") or branches[min(1, len(branches) - 1)]
        inside = [n for branch in branches if branch != condition for n in s.walk(branch)]
        if any(n.type in ("throw_statement", "raise_statement") for n in inside):
            return
        words = {s.text(n) for n in s.walk(condition) if n.type in s.NAMES}
        value = self._flow.within(condition) | self._given(words)
        yield Act("makes an exception to", self._shape(*branches), Force.STRONG, value)

    def _given(self, words: set[str]) -> Value:
        """Their functions that this function passes one of these variables to."""
        return NOTHING.union(*(value for names, value in self._foreign_calls if names & words))

    @cached_property
    def _foreign_calls(self) -> list[tuple[set[str], Value]]:
        function = self._flow.scopes.functions.get(self._scope)
        found = []
        for call in (n for n in s.walk(function) if n.type in s.CALLS) if function else ():
            callee = s.field(call, "function", "constructor")
            value = self._flow.value(callee)
            if value and s.last_name(callee) not in _READING | _RESHAPING:
                inside = (n for argument in arguments_of(call) for n in s.walk(argument))
                found.append(({s.text(n) for n in inside if n.type in s.NAMES}, value))
        return found

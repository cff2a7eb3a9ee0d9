"""What names mean in the role's own modules: functions, variables and imports."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..rework import Origin
from . import syntax as s
from .nodes import Node
from .program import Codebase, Module

_MAX_EXPANSION = 3
_MAX_SHAPE = 400
_MAX_HOPS = 8
_MAX_NAMESAKES = 3
_BINDINGS = {"variable_declarator", "assignment", "assignment_expression", "named_expression"}
_REBINDINGS = {"augmented_assignment", "augmented_assignment_expression"}
_LOOPS = {"for_statement", "for_in_statement", "for_in_clause"}
_SELF = ("this", "self", "cls", "Self")


class Scope(NamedTuple):
    """A named function, or a module when `names` is empty. Callbacks belong to the one around."""

    file: str
    names: tuple[str, ...] = ()

    def inner(self, name: str) -> "Scope":
        return Scope(self.file, (*self.names, name))


Variable = tuple[Scope, str]


class Scopes:
    def __init__(self, program: Codebase, paths: Iterable[str], skipped: set[Node]):
        self._located = program.located
        modules = filter(None, map(program.module, paths))
        self.skipped = skipped
        self.modules = {module.path: module for module in modules}
        self.functions: dict[Scope, Node] = {}
        self._by_name: dict[str, list[Scope]] = defaultdict(list)
        self._values: dict[Variable, list[Node]] = defaultdict(list)
        self._positions: dict[Variable, int] = {}
        self._receivers: dict[Scope, str] = {}  # Go's name for `self`
        self._shapes: dict[tuple[Node, int], str] = {}
        for module in self.modules.values():
            self._declare(module)

    def _declare(self, module: Module) -> None:
        pending = [(module.tree, Scope(module.path))]
        while pending:
            node, scope = pending.pop()
            if node.type in s.FUNCTIONS:
                scope = self._declare_function(node, scope)
                if node in self.skipped:
                    continue
            elif node.type in ("as_pattern", "match_arm") and node.children:
                for name in s.bound_names(s.field(node, "alias", "pattern") or node):
                    self._values.setdefault((scope, name), [])
            elif node.type in _BINDINGS | _REBINDINGS | _LOOPS:
                target = s.field(node, "name", "left")
                value = node if node.type in _REBINDINGS else s.field(node, "value", "right")
                for name in s.bound_names(target) if target else ():
                    if name not in module.names or scope.names:
                        self._values[scope, name] += [value] if value else []
            pending += ((child, scope) for child in reversed(node.children))

    def _declare_function(self, node: Node, scope: Scope) -> Scope:
        if name := s.function_name(node):
            scope = scope.inner(name)
            self.functions[scope] = node
            self._by_name[name].append(scope)
            if receiver := s.field(node, "receiver"):
                self._receivers[scope] = "".join(s.bound_names(receiver))
            if name in ("constructor", "__init__") and node.parent and node.parent.parent:
                self._by_name[s.text(s.field(node.parent.parent, "name"))].append(scope)
        for position, parameter in enumerate(s.parameters(node)):
            for each in s.bound_names(parameter):
                self._values.setdefault((scope, each), [])
                self._positions.setdefault((scope, each), position)
        return scope

    def meaning(self, node: Node, scope: Scope) -> Variable | Origin | None:
        """The variable, or the import from outside these modules, that an expression names."""
        if node.type in s.NAMES:
            return self.named(s.text(node), scope)
        if node.type not in s.MEMBERS or not (holder := s.field(node, "object")):
            return None
        if s.text(holder) in (*_SELF, self._receivers.get(scope)):
            dot = "" if scope.file.endswith(".java") else "."  # there, `this.` may be left out
            return Scope(scope.file), dot + s.last_name(node)
        names = self.modules[scope.file].names
        if source := names.get(s.text(node)):  # a whole path, such as `a.b` or `a::b::c`
            return self._imported(source) if source.symbol else source
        if (source := names.get(s.text(holder))) and not source.symbol:
            return self._imported(Origin(source.file, s.last_name(node)))
        return None

    def named(self, name: str, scope: Scope, hops: int = 0) -> Variable | Origin | None:
        module = self.modules[scope.file]
        for depth in range(len(scope.names), -1, -1):
            at = Scope(scope.file, scope.names[:depth])
            if (at, name) in self._values or at.inner(name) in self.functions:
                return at, name
        if name in module.names:
            return self._imported(module.names[name], hops)
        if hops and module.stars:
            return self._imported(Origin(module.stars[0], name), hops)
        return None

    def _imported(self, source: Origin, hops: int = 0) -> Variable | Origin | None:
        if source.file not in self.modules:
            defined = self._located(source)  # a foreign file may pass on a name of ours
            if defined.file not in self.modules:
                return source
            source = defined
        if hops > _MAX_HOPS:
            return None
        return self.named(source.symbol or "default", Scope(source.file), hops + 1)

    def callees(self, callee: Node, scope: Scope) -> list[Scope]:
        """Methods are matched by name alone, as nothing here knows types."""
        meaning = self.meaning(callee, scope)
        if isinstance(meaning, Origin):
            return []
        if meaning and (function := meaning[0].inner(meaning[1].lstrip("."))) in self.functions:
            return [function]
        namesakes = self._by_name.get(s.last_name(callee), [])
        if len(namesakes) > 1:
            namesakes = [each for each in namesakes if each.file == scope.file] or namesakes
        return namesakes if len(namesakes) <= _MAX_NAMESAKES else []

    def given_to(self, node: Node, scope: Scope) -> list[Node]:
        """What a variable is set to; any other expression stands for itself."""
        meaning = self.meaning(node, scope)
        if meaning is None or isinstance(meaning, Origin):
            return [node]
        return self._values.get(meaning, [])

    def constant(self, node: Node, scope: Scope, depth: int = 0) -> bool:
        node = s.bare(node)
        if node.type in s.BINARY | s.UNARY:
            return all(self.constant(part, scope, depth) for part in s.parts(node))
        if node.type in s.CALLS and (given := s.parts(s.field(node, "arguments"))):
            # Such as `timedelta(days=1)` or `Decimal("0.1")`.
            literals = [s.field(each, "value") or each for each in given]
            return all(each.type in s.NUMBERS or each.type == "string" for each in literals)
        meaning = self.meaning(node, scope)
        if meaning and not isinstance(meaning, Origin) and meaning not in self._positions:
            values = self._values.get(meaning, [])
            fixed = len(values) == 1 and depth < _MAX_EXPANSION
            return fixed and self.constant(values[0], meaning[0], depth + 1)
        return node.type in s.NUMBERS

    def shape(self, node: Node, scope: Scope, depth: int = 0) -> str:
        """An expression with its variables written out, so that renaming them changes nothing."""
        if (node, depth) not in self._shapes:
            self._shapes[node, depth] = self._shape(s.bare(node), scope, depth)[:_MAX_SHAPE]
        return self._shapes[node, depth]

    def _shape(self, node: Node, scope: Scope, depth: int) -> str:
        meaning = self.meaning(node, scope)
        if isinstance(meaning, Origin):
            return meaning.symbol
        if meaning and node.type in s.NAMES:
            given = [f"${self._positions[meaning]}"] if meaning in self._positions else []
            values = self._values.get(meaning, []) if depth < _MAX_EXPANSION else []
            later = [self.shape(value, meaning[0], depth + 1) for value in values[:_MAX_EXPANSION]]
            return " ".join(given + later) or "_"
        if node.type in s.FUNCTIONS:
            return "_"
        if node.type == "string" or not node.children:
            return s.unquoted(node)
        inner = (self.shape(child, scope, depth) for child in s.parts(node))
        return " ".join((*inner, *(word for word in node.words if word not in ",;")))

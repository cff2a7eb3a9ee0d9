"""What the role's code does with the values that it takes from other roles' files."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ..rework import Force, Origin
from . import syntax as s
from .flow import NOTHING, DataFlow, Value
from .nodes import Node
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
CATCH = "catches the errors of"
OVERWRITE = "overwrites"
RECALCULATE = "recalculates"
REPEAT = "repeats"
INVERT = "inverts"
OVERRIDE = "overrides"
RESHAPE = "reshapes"
SWAP = "swaps the values of"
UNPACK = "swaps the parts of"
SPECIAL_CASE = "makes an exception to"
_ARITHMETIC = {"+", "-", "*", "/", "//", "%", "**", "<<", ">>", "^", "&", "|"}
_LOGIC = {"||", "??", "or", "&&", "and"}
_MUTATING = {"sort", "reverse", "pop", "shift", "splice", "remove", "push", "append", "unshift"}
_RESHAPING = _MUTATING | {
    *("replace", "replaceAll", "trim", "trimStart", "trimEnd", "slice", "substring", "substr"),
    *("filter", "concat", "toSorted", "toReversed", "toLowerCase", "flat", "split"),
    *("strip", "lstrip", "rstrip", "lower", "removeprefix", "removesuffix", "sub"),
    *("sorted", "reversed", "abs", "Set", "set", "fromkeys", "decodeURIComponent", "unquote"),
    *("unescape", "setdefault", "assign", "astimezone", "normalize", "translate", "catch"),
    *("trimLeft", "trimRight", "toLocaleLowerCase", "lowercase", "casefold", "rsplit", "partition"),
    *("Replace", "ReplaceAll", "ReplaceAllString", "Trim", "TrimSpace", "TrimPrefix", "TrimSuffix"),
    *("TrimLeft", "TrimRight", "ToLower", "Sort", "Slice", "SliceStable", "Strings", "Ints"),
    *("Reverse", "Abs", "Add", "AddDate", "Compact", "delete", "replacen", "replace_all", "rev"),
    *("trim_start", "trim_end", "trim_matches", "trim_start_matches", "trim_end_matches", "dedup"),
    *("strip_prefix", "strip_suffix", "to_lowercase", "to_ascii_lowercase", "retain", "truncate"),
    *("sort_by", "sort_by_key", "sort_unstable", "skip", "swap", "insert", "or", "or_else"),
    *("unwrap_or", "unwrap_or_else", "unwrap_or_default", "replaceFirst", "removeIf", "subList"),
    *("distinct", "negate", "orElse", "orElseGet", "stripLeading", "stripTrailing"),
    *("setDate", "setMonth", "setHours", "setUTCDate", "setUTCMonth", "setUTCHours"),
    *("DeleteFunc", "TrimFunc", "CutPrefix", "CutSuffix", "Unquote", "QueryUnescape"),
    *("UnescapeString", "PathUnescape", "drain", "split_off", "skip_while", "take_while", "map_or"),
    *("unsigned_abs", "rem_euclid", "rotate_left", "rotate_right", "removeFirst", "removeLast"),
    *("deleteCharAt", "setLength", "copyOfRange", "dropWhile", "floorMod", "requireNonNullElse"),
    *("decodeURI", "unquote_plus", "swapcase", "islice", "filterfalse", "toSpliced"),
}
_CONVERTING = {
    *("toUpperCase", "upper", "title", "capitalize"),
    *("round", "floor", "ceil", "trunc", "min", "max", "int", "float", "Number", "parseInt"),
    *("parseFloat", "parse", "loads", "padStart", "padEnd", "zfill", "decode", "encode", "dict"),
    *("ToUpper", "Round", "Floor", "Ceil", "Min", "Max", "to_uppercase", "clamp", "setScale"),
    "to_ascii_uppercase",
}
# Whoever wrote it, a function of such a name puts a list in order or rids it of repeats.
_ORDERING = re.compile(r"(?i:r?sort|reverse|order_?by|uniq|dedup|distinct)(ed|ue|e)?([A-Z_]\w*)?")
_ARMS = {
    *("match_arm", "case_clause", "switch_case", "expression_case", "switch_rule"),
    *("switch_block_statement_group", "pair"),
}
_SEQUENCES = ("array_pattern", "pattern_list", "tuple_pattern", "expression_list")
# Arithmetic that is spelt as a method.
_CALCULATING = re.compile(
    r"(saturating|wrapping|checked)_\w+|add|subtract|multiply|divide|(plus|minus)\w*|movePoint\w+"
)
_FAILING = re.compile(
    rb"\b(throw|raise|panic|bail|Err|Errorf|errors\.New|Fatal\w*)\b|return\b.*\berr\b"
)
_TYPE_TEST = re.compile(rb"\b(instanceof|isinstance|typeof)\b")
_READING = {
    *("map", "forEach", "reduce", "then", "join", "toFixed", "toString", "format", "includes"),
    *("items", "keys", "values", "entries", "some", "every", "find", "startsWith", "startswith"),
}
_CHOICES = ("if_statement", "elif_clause", "ternary_expression", "conditional_expression")
_JUMPS = ("return_statement", "continue_statement")
_SPREADS = ("spread_element", "dictionary_splat")


def uses_in(flow: DataFlow) -> Iterator[Use]:
    readers = {scope: _Reader(flow, scope) for scope, sources in flow.touched.items() if sources}
    for node, scope in flow.nodes.items():
        for act in readers[scope].acts(node) if scope in readers else ():
            yield from (Use(source, scope, node, act) for source in sorted(act.value))


def is_arithmetic(word: str) -> bool:
    return word in ("+", "-", "/", "//", "%")  # `*` may be a pointer


def is_correcting(word: str) -> bool:
    """An operator or a function that makes another value of the same kind."""
    known = word in _ARITHMETIC | _RESHAPING | _CONVERTING or word in ("!", "not")
    return known or bool(_CALCULATING.fullmatch(word) or _ORDERING.fullmatch(word))


def _swaps(table: Node) -> bool:
    """A match, a switch or a literal table that answers `a` with `b`, and `b` with `a`."""
    answers = set()
    for arm in (node for node in s.walk(table) if node.type in _ARMS and node.children):
        label, *rest = s.parts(arm)
        given = (s.unquoted(n) for each in rest for n in s.walk(each))
        answers |= {(s.unquoted(label).removeprefix("case ").strip("\"'"), each) for each in given}
    return any(a != b and (b, a) in answers for a, b in answers)


def _stands_in(match: Node) -> bool:
    """A match or a switch that sets its subject anew, or hands it on in the remaining cases."""
    subject = s.field(match, "value", "subject")
    name = s.text(subject and s.bare(subject))
    for node in s.walk(match):
        if node.type == "match_arm":
            label, answer = s.text(s.field(node, "pattern")), s.text(s.field(node, "value"))
            if answer == name or (answer == label and label.islower()):
                return True
        is_answer = "assignment" in node.type or node.type == "return_statement"
        if is_answer and name in map(s.text, s.parts(node)[:1]):
            return True
    return False


def _repeated(call: Node) -> Node | None:
    """The inner call of `f(f(x))` or `x.f().f()`."""
    callee, arguments = s.callee_of(call), s.arguments_of(call)
    holder = callee and s.field(callee, "object")
    if len(arguments) == 1 and s.text(s.callee_of(s.bare(arguments[0]))) == s.text(callee):
        return arguments[0]
    is_same = holder and s.last_name(s.callee_of(holder)) == s.last_name(callee)
    return holder if holder and is_same and not (arguments or s.arguments_of(holder)) else None


def _is_whole(node: Node) -> bool:
    """A variable that is passed itself, as opposed to one of its fields."""
    member = node.parent if node.field == "object" else None
    return node.type in s.NAMES and not (member and member.field != "function")


def _is_plain_case(node: Node) -> bool:
    """In Go, a switch with no subject is a chain of `if`s."""
    switch = node.parent if node.type == "expression_case" else None
    return bool(switch and not s.field(switch, "value"))


def _is_slice(subscript: Node) -> bool:
    return any(child.type == "slice" for child in subscript.children)


class _Reader:
    def __init__(self, flow: DataFlow, scope: Scope):
        self._flow = flow
        self._scope = scope

    def _shape(self, *nodes: Node) -> str:
        return ", ".join(self._flow.scopes.shape(node, self._scope) for node in nodes)

    def acts(self, node: Node) -> Iterator[Act]:
        kind, value = node.type, self._flow.value(node)
        if kind in ("variable_declarator", "assignment", "assignment_expression"):
            yield from self._unpacking(node)
        if kind in s.BINARY or kind.startswith("augmented_assignment"):
            yield from self._binary(node)
        elif kind in s.UNARY and node.operator in ("!", "not", "-", "~") and node.children:
            kept = s.parts(node)[0]
            yield Act(INVERT, node.operator, Force.STRONG, self._flow.value(kept), kept)
        elif kind == "update_expression" and node.children:
            yield Act(RECALCULATE, f"{node.operator[:1]} 1", Force.STRONG, value)
        elif kind in s.CALLS:
            yield from self._call(node)
        elif kind == "slice_expression" or (kind in s.SUBSCRIPTS and _is_slice(node)):
            kept, *cut = s.parts(node)
            yield Act(RESHAPE, self._shape(*cut), Force.STRONG, self._flow.value(kept), kept)
        elif kind in s.MEMBERS | s.SUBSCRIPTS:
            key = s.field(node, "index", "subscript")
            whole = s.field(node, "object", "value")
            part = self._shape(key) if key else s.last_name(node)
            if not (node.parent and s.field(node.parent, "function") == node):
                yield Act(READ, part, Force.PLAIN, self._flow.value(whole))
            if whole and key and self._flow.value(key):
                yield Act("translates", self._shape(whole), Force.SOME, self._flow.value(key), key)
                yield from self._lookup(whole, key)
        elif kind in ("assignment", "assignment_expression"):
            target, given = s.field(node, "left"), s.field(node, "right")
            yield from self._overwrite(target, given)
            if target and given and s.text(target) in s.words_in(given.text):
                yield Act("rebuilds", "", Force.SOME, self._held_by(target))
        elif kind in ("object", "dictionary", "array", "list", "arguments"):
            yield from self._literal(node)
        elif kind in _CHOICES or _is_plain_case(node):
            yield from self._choice(node)
        elif kind == "try_statement" and any(
            c.type[:5] in ("catch", "excep") for c in s.parts(node)
        ):
            yield Act(CATCH, "", Force.STRONG, self._flow.within(s.field(node, "body")))
        elif kind in ("template_substitution", "interpolation") and node.parent:
            words = (s.text(p) for p in s.parts(node.parent) if p.type != kind)
            yield Act("adds text to", "".join(words), Force.PLAIN, value)
        elif kind in ("switch_statement", "match_statement", "match_expression"):
            subject = self._flow.value(s.field(node, "value", "subject"))
            cases = self._shape(*s.parts(node)[1:]) if subject else ""
            yield Act("changes the cases of", cases, Force.SOME, subject)
            if subject and _swaps(node):
                yield Act(SWAP, "", Force.STRONG, subject)
            elif subject and _stands_in(node):
                yield Act(SPECIAL_CASE, cases, Force.STRONG, subject)
        elif kind == "if_clause" and node.parent:
            yield Act(RESHAPE, "filter", Force.STRONG, self._flow.within(node))

    def _unpacking(self, node: Node) -> Iterator[Act]:
        """`w, h = size()`, whose order may change; and `w, h = h, w`."""
        target, given = s.field(node, "name", "left"), s.field(node, "value", "right")
        if target and given and target.type in _SEQUENCES:
            names, values = (" ".join(map(s.text, s.parts(each))) for each in (target, given))
            if names != values and sorted(names.split()) == sorted(values.split()):
                yield Act(SWAP, "", Force.STRONG, self._flow.value(given))
            elif s.bare(given).type in s.CALLS:
                yield Act(UNPACK, names, Force.PLAIN, self._flow.value(given))

    def _lookup(self, table: Node, key: Node) -> Iterator[Act]:
        if any(map(_swaps, self._flow.scopes.given_to(table, self._scope))):
            yield Act(SWAP, "", Force.STRONG, self._flow.value(key), key)

    def _binary(self, node: Node) -> Iterator[Act]:
        sides, sign = s.parts(node), node.operator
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
                yield Act(OVERRIDE, sign, Force.STRONG, value, side)
            elif sign not in _ARITHMETIC:
                yield Act("compares", f"{sign} {self._shape(other)}", Force.SOME, value)
            elif s.bare(other).type in s.STRINGS:
                yield Act("adds text to", sign, Force.PLAIN, value, side)
            else:
                yield Act(RECALCULATE, detail, Force.STRONG if fixed else Force.SOME, value, side)

    def _call(self, node: Node) -> Iterator[Act]:
        callee, arguments = s.callee_of(node), s.arguments_of(node)
        if callee is None or node in self._flow.own_calls:
            return
        name, holder = s.last_name(callee), s.field(callee, "object")
        imported = node in self._flow.foreign_calls
        fixed = arguments and self._flow.scopes.constant(arguments[0], self._scope)
        if name == "get" and holder and arguments and self._flow.value(arguments[0]):
            yield from self._lookup(holder, arguments[0])
        if imported and (inner := _repeated(node)):
            yield Act(REPEAT, name, Force.STRONG, self._flow.foreign_calls[node], inner)
        if imported and arguments and _ORDERING.fullmatch(name):
            # To hand a value on to its own file's next step is an ordinary use of it.
            files = {source.file for source in self._flow.foreign_calls[node]}
            others = frozenset(e for e in self._flow.value(arguments[0]) if e.file not in files)
            yield Act(RESHAPE, name, Force.STRONG, others, arguments[0])
        if not imported and fixed and _CALCULATING.fullmatch(name):
            detail = f"{name} {self._shape(*arguments)}"
            yield Act(RECALCULATE, detail, Force.STRONG, self._flow.value(holder), holder)
        elif not imported and (name in _RESHAPING | _CONVERTING or _ORDERING.fullmatch(name)):
            operands = [holder, *arguments]
            if name in _MUTATING - {"sort", "reverse"} or name in ("insert", "Add"):
                operands = [holder or next(iter(arguments), None)]
                if holder and any(each in self._flow.foreign_calls for each in arguments):
                    return  # it puts their parts together
            if kept := next(filter(self._flow.value, operands), None):
                force = Force.SOME if name in _CONVERTING else Force.STRONG
                yield Act(RESHAPE, name, force, self._flow.value(kept), kept)
        elif imported or name not in _READING:
            shapes = "\0".join(map(self._shape, arguments))
            yield Act(CALL, shapes, Force.PLAIN, self._flow.value(callee))
            if arguments and not self._flow.value(callee):
                force = Force.SOME if name == "get" else Force.PLAIN
                yield Act("converts", name, force, self._flow.value(arguments[0]), arguments[0])

    def _overwrite(self, target: Node | None, given: Node | None) -> Iterator[Act]:
        if target is None or target.type not in s.MEMBERS | s.SUBSCRIPTS:
            return
        meaning = self._flow.scopes.meaning(target, self._scope)
        holder = target if isinstance(meaning, Origin) else s.field(target, "object", "value")
        # To fill in their object with something of one's own is an ordinary use of it.
        root = next((n for n in s.walk(target) if n.type in s.NAMES), target)
        is_shared = isinstance(self._flow.scopes.meaning(root, self._scope), Origin)
        value = self._flow.value(holder)
        force = Force.STRONG if is_shared or value & self._flow.within(given) else Force.INDIRECT
        yield Act(OVERWRITE, s.last_name(target), force, value)

    def _literal(self, node: Node) -> Iterator[Act]:
        """`{...theirs, field: mine}` and `[...theirs, more]`."""
        members = s.parts(node)
        if node.type == "arguments" and not node.text.startswith(b"{"):
            return
        spread = [part for part in members if part.type in (*_SPREADS, "list_splat")]
        if spread and len(members) > 1:
            yield Act(OVERWRITE, "", Force.STRONG, NOTHING.union(*map(self._flow.value, spread)))

    def _choice(self, node: Node) -> Iterator[Act]:
        """A branch that gives another answer, depending on their value or on what it is made of."""
        if not (branches := s.parts(node)):
            return
        condition = s.field(node, "condition", "value") or branches[min(1, len(branches) - 1)]
        if any(_FAILING.search(branch.text) for branch in branches if branch != condition):
            return
        words = {s.text(n) for n in s.walk(condition) if n.type in s.NAMES}
        # One of their constants or classes is what a value is compared with, not the value.
        meaning = self._flow.scopes.meaning
        tested = (n for n in s.walk(condition) if not isinstance(meaning(n, self._scope), Origin))
        named = (n for n in tested if n.type in s.NAMES | s.CALLS)
        inside = [n for branch in branches if branch != condition for n in s.walk(branch)]
        targets = [s.field(n, "left") for n in inside if "assignment" in n.type]
        leaves = node.type.endswith("expression") or any(n.type in _JUMPS for n in inside)
        passed = self._given(words if leaves else words.intersection(map(s.text, targets)))
        value = passed.union(*map(self._flow.value, named))
        # It corrects a value only if it stands in for it; else it just decides by it.
        replaced = NOTHING.union(*map(self._flow.value, targets), *map(self._held_by, targets))
        if node.type.endswith("expression"):
            replaced |= NOTHING.union(*(self._flow.within(b) for b in branches if b != condition))
        if any(n.type == "continue_statement" for n in inside):
            replaced |= value
        if any(n.type == "return_statement" for n in inside):
            replaced |= self._flow.result(self._scope)
        replaced |= self._given(words.intersection(map(s.text, targets)))
        if _TYPE_TEST.search(condition.text):  # it takes one more kind of input
            replaced = NOTHING
        shape = self._shape(*branches)
        yield Act(SPECIAL_CASE, shape, Force.STRONG, value & replaced)
        weaker = Force.INDIRECT if leaves or targets else Force.SOME
        yield Act(SPECIAL_CASE, shape, weaker, value - replaced)

    def _held_by(self, target: Node | None) -> Value:
        return self._flow.held_by(target, self._scope) if target else NOTHING

    def _given(self, words: set[str]) -> Value:
        """Their functions that this function passes one of these variables to."""
        return NOTHING.union(*(value for names, value in self._foreign_calls if names & words))

    @cached_property
    def _foreign_calls(self) -> list[tuple[set[str], Value]]:
        function = self._flow.scopes.functions.get(self._scope)
        found = []
        for call in (n for n in s.walk(function) if n.type in s.CALLS) if function else ():
            if value := self._flow.foreign_calls.get(call):
                inside = (
                    n
                    for each in s.arguments_of(call)
                    if each.type not in s.FUNCTIONS
                    for n in s.walk(each)
                )
                found.append(({s.text(n) for n in inside if _is_whole(n)}, value))
        return found

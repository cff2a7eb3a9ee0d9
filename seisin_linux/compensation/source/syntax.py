"""Parse the five languages, and read the node types that `nodes` gives them in common."""

import functools
import re
from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter

import tree_sitter_go
import tree_sitter_java
import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_rust
import tree_sitter_typescript
from tree_sitter import Language, Parser

from .nodes import GO, JAVA, PLAIN, RUST, Node

MAX_SOURCE = 512 * 1024

_SCRIPTS = {
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), tree_sitter_javascript.language),
    **dict.fromkeys((".ts", ".mts", ".cts"), tree_sitter_typescript.language_typescript),
    ".tsx": tree_sitter_typescript.language_tsx,
}
_GRAMMARS = {
    **_SCRIPTS,
    ".py": tree_sitter_python.language,
    ".go": tree_sitter_go.language,
    ".rs": tree_sitter_rust.language,
    ".java": tree_sitter_java.language,
}
_DIALECTS = {".go": GO, ".rs": RUST, ".java": JAVA}
SCRIPT_ENDINGS = tuple(_SCRIPTS)
_ENDINGS = tuple(_GRAMMARS)
# Rust's grammar leaves a macro's arguments unparsed. These are read as calls, at the same bytes.
_CALL_MACRO = re.compile(
    rb"\b(format|e?print(?:ln)?|write(?:ln)?|assert\w*|panic|bail|anyhow)!(?=\()"
)

NAMES = {
    *("identifier", "type_identifier"),
    *("shorthand_property_identifier", "shorthand_property_identifier_pattern"),
}
MEMBERS = {"member_expression", "attribute"}
SUBSCRIPTS = {"subscript_expression", "subscript"}
CALLS = {"call_expression", "new_expression", "call"}
BINARY = {"binary_expression", "binary_operator", "boolean_operator", "comparison_operator"}
UNARY = {"unary_expression", "unary_operator", "not_operator"}
NUMBERS = {"number", "integer", "float"}
STRINGS = {"string", "template_string"}
IMPORTS = {"import_statement", "import_from_statement"}
CLASSES = {"class_declaration", "class_definition", "abstract_class_declaration", "class"}
FUNCTIONS = {
    *("function_declaration", "generator_function_declaration", "function_definition"),
    *("method_definition", "function_expression", "arrow_function", "lambda"),
}
TYPE_FIELDS = ("type", "return_type", "result", "type_parameters", "type_arguments")
_WRAPPERS = {
    *("parenthesized_expression", "await_expression", "await"),
    *("as_expression", "non_null_expression", "satisfies_expression"),
    *("try_expression", "reference_expression", "type_cast_expression", "cast_expression"),
    *("generic_function", "generic_type"),
}
_BINDERS = ("variable_declarator", "pair", "field_definition", "public_field_definition")
_NO_DEFINITIONS = ("parameters", "type_parameters", "return_type")
_WORD = re.compile(r"\w+")


def is_parsed(path: str) -> bool:
    return path.endswith(_ENDINGS)


@functools.cache
def _language(ending: str) -> Language:
    return Language(_GRAMMARS[ending]())


def parse(path: str, data: bytes) -> Node:
    ending = path[path.rindex(".") :]
    read = _CALL_MACRO.sub(rb"\1_", data).replace(b"vec![", b"    [") if ending == ".rs" else data
    tree = Parser(_language(ending)).parse(read)
    return Node(tree.root_node, data, _DIALECTS.get(ending, PLAIN))


def text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node else ""


def words_in(data: bytes) -> set[str]:
    return set(_WORD.findall(data.decode(errors="replace")))


def unquoted(node: Node | None) -> str:
    return text(node).strip("\"'`")


def field(node: Node, *names: str) -> Node | None:
    """The first of these fields that the node has: the grammars name one thing differently."""
    for name in names:
        if name in node.fields:
            return node.fields[name]
    return None


def parts(node: Node | None) -> list[Node]:
    return [child for child in node.children if child.type != "comment"] if node else []


def bare(node: Node) -> Node:
    """The expression inside brackets, `await`, references and casts."""
    while node.type in _WRAPPERS and (inner := parts(node)):
        node = field(node, "value") or inner[0]
    return node


def is_pointing(node: Node) -> bool:
    """`&x` or `*x`, which leave the value as it is."""
    return node.type in UNARY and node.operator in ("&", "*")


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


def outline(node: Node) -> Iterator[Node]:
    """As `walk`, but it enters no function."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if node.type not in FUNCTIONS:
            pending += (c for c in reversed(node.children) if c.field not in _NO_DEFINITIONS)


def on_rows(node: Node, rows: range) -> Iterator[Node]:
    """As `walk`, for the nodes that reach into these rows."""
    pending = [node]
    while pending:
        node = pending.pop()
        if node.row < rows.stop and rows.start <= node.last_row:
            yield node
            first = bisect_left(node.children, rows.start, key=attrgetter("last_row"))
            stop = bisect_left(node.children, rows.stop, key=attrgetter("row"))
            pending += reversed(node.children[first:stop])


def above(node: Node) -> Iterator[Node]:
    while node.parent:
        yield (node := node.parent)


def last_name(node: Node | None) -> str:
    """`c` of `a.b.c`."""
    if node and node.type in MEMBERS:
        node = field(node, "property", "attribute")
    return text(node) if node and node.type.endswith("identifier") else ""


def callee_of(call: Node) -> Node | None:
    callee = field(call, "function", "constructor")
    return callee and bare(callee)


def arguments_of(call: Node) -> list[Node]:
    listed = field(call, "arguments")
    if listed and listed.type not in ("arguments", "argument_list"):
        return [listed]  # a generator, or a tagged template
    return parts(listed)


def function_name(node: Node) -> str:
    """The name that it is called by; empty for a callback."""
    parent = node.parent
    if parent and parent.type in _BINDERS:
        return last_name(field(parent, "name", "key", "property", "left"))
    if parent and parent.type in ("assignment", "assignment_expression"):
        return last_name(field(parent, "left"))
    unnamed = "default" if parent and parent.type == "export_statement" else ""
    return text(field(node, "name")) or unnamed


def class_name(function: Node) -> str:
    """Of the type that a method belongs to; empty for a plain function."""
    if receiver := field(function, "receiver"):
        return next((text(n) for n in walk(receiver) if n.type == "type_identifier"), "")
    for node in above(function):
        if node.type in FUNCTIONS:
            break
        if node.type in CLASSES or node.type == "impl_item":
            name = field(node, "name", "type")
            return last_name(name and bare(name))
    return ""


def parameters(function: Node) -> list[Node]:
    listed = field(function, "parameter", "parameters")
    if listed and listed.type in NAMES:
        return [listed]
    found = []
    for parameter in parts(listed):
        names = [child for child in parameter.children if child.field == "name"]
        if parameter.type != "self_parameter" and text(parameter) not in ("self", "cls"):
            found += names if len(names) > 1 else [parameter]  # Go's `a, b int`
    return found


def bound_names(pattern: Node) -> list[str]:
    """The variables that a parameter or the left side of an assignment gives a value."""
    if pattern.field in (*TYPE_FIELDS, "condition") or pattern.type in MEMBERS | SUBSCRIPTS:
        return []
    if pattern.type in NAMES:
        return [text(pattern)]
    if inner := field(pattern, "pattern", "name", "left", "value"):
        return bound_names(inner)
    return [name for child in parts(pattern) for name in bound_names(child)]


def test_rows(tree: Node) -> list[range]:
    """Rust keeps its tests in the file that they test."""
    modules = (node for node in tree.children if node.type == "mod_item")
    tests = (node for node in modules if "test" in text(field(node, "name")))
    return [range(node.row, node.last_row + 1) for node in tests]

"""Syntax trees of JavaScript, TypeScript and Python, and the node types that they share."""

import functools
import os
from collections.abc import Iterator

import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

MAX_SOURCE = 512 * 1024

_GRAMMARS = {
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), tree_sitter_javascript.language),
    **dict.fromkeys((".ts", ".mts", ".cts"), tree_sitter_typescript.language_typescript),
    ".tsx": tree_sitter_typescript.language_tsx,
    ".py": tree_sitter_python.language,
}
SCRIPT_ENDINGS = tuple(ending for ending in _GRAMMARS if ending != ".py")

NAMES = {"identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern"}
MEMBERS = {"member_expression", "attribute"}
SUBSCRIPTS = {"subscript_expression", "subscript"}
CALLS = {"call_expression", "new_expression", "call"}
BINARY = {"binary_expression", "binary_operator", "boolean_operator", "comparison_operator"}
UNARY = {"unary_expression", "unary_operator", "not_operator"}
NUMBERS = {"number", "integer", "float"}
STRINGS = {"string", "template_string"}
IMPORTS = {"import_statement", "import_from_statement"}
FUNCTIONS = {
    *("function_declaration", "generator_function_declaration", "function_definition"),
    *("method_definition", "function_expression", "arrow_function", "lambda"),
}
_WRAPPERS = {
    *("parenthesized_expression", "await_expression", "await"),
    *("as_expression", "non_null_expression", "satisfies_expression"),
}
_BINDERS = ("variable_declarator", "pair", "field_definition", "public_field_definition")


def is_parsed(path: str) -> bool:
    return os.path.splitext(path)[1] in _GRAMMARS


@functools.cache
def _language(ending: str) -> Language:
    return Language(_GRAMMARS[ending]())


def parse(path: str, data: bytes) -> Node:
    return Parser(_language(os.path.splitext(path)[1])).parse(data).root_node


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def unquoted(node: Node | None) -> str:
    return text(node).strip("\"'`")


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def field(node: Node, *names: str) -> Node | None:
    """The first of these fields that the node has: the grammars name one thing differently."""
    return next(filter(None, map(node.child_by_field_name, names)), None)


def parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def operator(node: Node) -> str:
    return " ".join(text(child) for child in node.children if not child.is_named)


def bare(node: Node) -> Node:
    """The expression inside brackets, `await` and type assertions."""
    while node.type in _WRAPPERS and (inner := parts(node)):
        node = inner[0]
    return node


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def last_name(node: Node | None) -> str:
    """`c` of `a.b.c`."""
    if node and node.type in MEMBERS:
        node = field(node, "property", "attribute")
    return text(node) if node and node.type.endswith("identifier") else ""


def function_name(node: Node) -> str:
    """The name that it is called by; empty for a callback."""
    parent = node.parent
    if parent and parent.type in _BINDERS:
        return last_name(field(parent, "name", "key", "property"))
    if parent and parent.type in ("assignment", "assignment_expression"):
        return last_name(field(parent, "left"))
    unnamed = "default" if parent and parent.type == "export_statement" else ""
    return text(field(node, "name")) or unnamed


def parameters(function: Node) -> list[Node]:
    if single := field(function, "parameter"):
        return [single]
    return [p for p in parts(field(function, "parameters")) if text(p) not in ("self", "cls")]


def bound_names(pattern: Node) -> list[str]:
    """The variables that a parameter or the left side of an assignment gives a value."""
    if pattern.type in NAMES:
        return [text(pattern)]
    if pattern.type in ("type", "type_annotation") or pattern.type in MEMBERS | SUBSCRIPTS:
        return []
    if inner := field(pattern, "pattern", "name", "left", "value"):
        return bound_names(inner)
    return [name for child in parts(pattern) for name in bound_names(child)]

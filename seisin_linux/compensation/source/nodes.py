"""One vocabulary for the syntax trees of all languages: that of JavaScript and Python.

A `Node` wraps tree-sitter's, and renames what Go, Rust and Java call differently. So `a.b(c)` is
everywhere a call whose `function` is a member with an `object` and a `property`.
"""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import tree_sitter


class Dialect(NamedTuple):
    # For each type of the grammar, ours; then the fields, as `theirs=ours`, or `0=ours` by place.
    types: Mapping[str, tuple[str, Mapping[str, str]]]
    lists: tuple[str, ...] = ()  # with one child, such a node stands for that child


def _dialect(table: str, *lists: str) -> Dialect:
    rows = (line.split() for line in table.strip().splitlines())
    types = {old: (new, dict(f.split("=") for f in fields)) for old, new, *fields in rows}
    return Dialect(types, lists)


PLAIN = Dialect({})
GO = _dialect(
    """
    method_declaration method_definition
    func_literal arrow_function
    short_var_declaration variable_declarator
    var_spec variable_declarator
    const_spec variable_declarator
    assignment_statement assignment_expression
    inc_statement update_expression
    dec_statement update_expression
    range_clause for_in_clause
    selector_expression member_expression operand=object field=property
    qualified_type member_expression package=object name=property
    package_identifier identifier
    index_expression subscript_expression operand=object
    slice_expression slice_expression operand=object
    composite_literal new_expression type=constructor body=arguments
    literal_value arguments
    keyed_element keyword_argument 0=name 1=value
    expression_switch_statement switch_statement
    field_declaration field_definition
    type_spec class_declaration
    import_declaration import_statement
    interpreted_string_literal string
    interpreted_string_literal_content string_content
    raw_string_literal string
    rune_literal string
    int_literal number
    float_literal number
    """,
    "expression_list",
    "literal_element",
)
RUST = _dialect(
    """
    function_item function_declaration
    closure_expression arrow_function
    block block_expression
    let_declaration variable_declarator pattern=name
    let_condition named_expression pattern=name
    const_item variable_declarator
    static_item variable_declarator
    compound_assignment_expr augmented_assignment_expression
    for_expression for_in_statement pattern=left value=right
    if_expression conditional_expression
    else_clause else
    return_expression return_statement
    continue_expression continue_statement
    field_expression member_expression value=object field=property
    scoped_identifier member_expression path=object name=property
    scoped_type_identifier member_expression path=object name=property
    index_expression subscript_expression 0=object 1=index
    range_expression slice
    struct_expression new_expression name=constructor body=arguments
    field_initializer_list arguments
    field_initializer keyword_argument field=name
    base_field_initializer spread_element
    shorthand_field_identifier identifier
    field_declaration field_definition
    struct_item class_declaration
    enum_item class_declaration
    trait_item class_declaration
    use_declaration import_statement
    line_comment comment
    block_comment comment
    string_literal string
    raw_string_literal string
    char_literal string
    integer_literal number
    float_literal number
    """,
    "expression_statement",  # with no semicolon, it is its block's value
)
JAVA = _dialect(
    """
    method_declaration method_definition
    constructor_declaration method_definition
    lambda_expression arrow_function
    method_invocation call_expression
    object_creation_expression new_expression type=constructor
    field_access member_expression field=property
    method_reference member_expression 0=object 1=property
    array_access subscript_expression array=object
    enhanced_for_statement for_in_statement
    resource variable_declarator
    switch_expression switch_statement condition=value
    try_with_resources_statement try_statement
    interface_declaration class_declaration
    enum_declaration class_declaration
    record_declaration class_declaration
    import_declaration import_statement
    line_comment comment
    block_comment comment
    string_literal string
    character_literal string
    decimal_integer_literal number
    hex_integer_literal number
    decimal_floating_point_literal number
    """
)


class Node:
    """Its children are wrapped when they are first asked for. Rows count from 0."""

    def __init__(
        self, raw: tree_sitter.Node, data: bytes, dialect: Dialect, parent: "Node | None" = None
    ):
        while raw.type in dialect.lists and raw.child_count == 1:
            raw = raw.children[0]
        self._raw, self._data, self._dialect = raw, data, dialect
        self.parent = parent
        self.field: str | None = None  # what it is to its parent
        self.type = dialect.types[raw.type][0] if raw.type in dialect.types else raw.type
        self.start, self.end = raw.start_byte, raw.end_byte
        self.row, self.last_row = raw.start_point[0], raw.end_point[0]
        if self.type == "assignment_expression" and self.operator not in ("=", ""):
            self.type = "augmented_assignment_expression"

    @property
    def text(self) -> bytes:
        return self._data[self.start : self.end]

    @property
    def words(self) -> list[str]:
        """Its keywords and signs."""
        return [child.type for child in self._raw.children if not child.is_named]

    @cached_property
    def operator(self) -> str:
        return " ".join(self.words)

    @cached_property
    def children(self) -> list["Node"]:
        """Those that are no mere keyword or sign."""
        raw, found = self._raw, list[Node]()
        renamed = self._dialect.types.get(raw.type, ("", {}))[1]
        for index, child in enumerate(raw.children):
            if child.is_named:
                node = Node(child, self._data, self._dialect, self)
                field = raw.field_name_for_child(index)
                node.field = renamed.get(str(len(found))) or renamed.get(field or "", field)
                found.append(node)
        return self._with_callee(found) if raw.type == "method_invocation" else found

    @cached_property
    def fields(self) -> dict[str | None, "Node"]:
        """The first child of each field."""
        return {child.field: child for child in reversed(self.children)}

    def _with_callee(self, found: list["Node"]) -> list["Node"]:
        """Java's grammar has no node for the `a.b` of `a.b(c)`."""
        fields = {node.field: node for node in found}
        if not (callee := fields.get("name")):
            return found
        if holder := fields.get("object"):
            name, callee = callee, copy.copy(callee)
            callee.type, callee.start, callee.row = "member_expression", holder.start, holder.row
            callee.children = [holder, name]
            holder.parent, name.parent, name.field = callee, callee, "property"
        callee.field = "function"
        return [callee, *(node for node in found if node.field == "arguments")]

"""Code as a row of words and signs, and the prose that stands beside it."""

import re
from collections import Counter

from .. import syntax as s
from ..nodes import Node
from ..program import Module

_TOKEN = re.compile(r"\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*'(?!\w)|\w+|[^\w\s]")
_ABOVE = re.compile(r"\s*(//|/\*|\*|#|@)")
_EXAMPLES = re.compile(r"```|# Example|>>>")
# Steps that prose calls by the same word as code does.
_STEPS = re.compile(r"(?i)upper|lower|trim|strip|sort|revers|uniq")


def is_comment(node: Node) -> bool:
    is_alone = node.parent and node.parent.type in ("expression_statement", "block", "module")
    return node.type == "comment" or (node.type == "string" and bool(is_alone))


def rows_of(node: Node) -> range:
    return range(node.row, node.last_row + 1)


def comments_on(module: Module, rows: range) -> list[str]:
    return [s.text(node) for node in s.on_rows(module.tree, rows) if is_comment(node)]


def tokens_of(text: str) -> list[str]:
    return _TOKEN.findall(text)


def code_lines(module: Module, rows: range) -> list[list[str]]:
    """The tokens of each of these lines that holds code."""
    if not rows:
        return []
    text = "\n".join(module.lines[rows.start : rows.stop])
    for comment in comments_on(module, rows):
        text = text.replace(comment.replace("\r\n", "\n").rstrip(), "", 1)
    return list(filter(None, map(tokens_of, text.split("\n"))))


def code_on(module: Module, rows: range) -> list[str]:
    return [token for line in code_lines(module, rows) for token in line]


def surplus(tokens: list[str], others: list[str]) -> list[str]:
    return list((Counter(tokens) - Counter(others)).elements())


def documentation(module: Module, definition: Node) -> str:
    """The comment above a definition and its docstring, without their examples."""
    first = definition.row
    while first and _ABOVE.match(module.lines[first - 1]):
        first -= 1
    opening = s.parts(s.field(definition, "body"))[:1]
    docstring = [s.text(n) for each in opening for n in (each, *each.children) if is_comment(n)]
    return _EXAMPLES.split("\n".join((*module.lines[first : definition.row], *docstring)))[0]


def is_literal(token: str) -> bool:
    return len(token) > 2 and token[0] in "\"'"


def spoken_of(tokens: list[str], prose: str) -> set[str]:
    """The texts and the steps of this code that the prose speaks of, and does not deny."""
    texts = {token[1:-1] for token in tokens if is_literal(token)}
    steps = {step.lower() for t in tokens if not is_literal(t) for step in _STEPS.findall(t)}
    quoted = {each for each in texts if re.search(rf"[\"'`]{re.escape(each)}[\"'`]", prose)}
    return quoted | {each for each in steps if re.search(rf"(?i)(?<!not )\b{each}", prose)}

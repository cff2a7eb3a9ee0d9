"""Does an act take back a step of the owner's function, as `/ 10` does `* 10`?"""

import re

from .. import syntax as s
from ..nodes import Node
from ..uses import RECALCULATE, RESHAPE, Use

_INVERSES = {"+": "-", "-": "+", "*": "/", "/": "*", "//": "*", "<<": ">>", ">>": "<<"}
_OPPOSITES = {"upper": "lower", "lower": "upper", "reverse": "reverse"}
_UNITS = {"60", "100", "1000", "1024", "3600"}
_REMOVING = re.compile(r"(?i)replace|trim|strip|remove")
_WRITING = re.compile(r"(?i)append|push(_str)?|write(String|Byte|Rune)?|concat")


def mirrors(use: Use, definition: Node, *, is_new_code: bool) -> bool:
    """New code may well want another unit or another case, so there those do not count."""
    steps = list(s.walk(definition))
    if use.act.kind == RECALCULATE:
        sign, _, amount = use.act.detail.partition(" ")
        undone = [step for step in steps if _calculates(step, _INVERSES.get(sign), amount)]
        return amount not in _UNITS and any(map(_is_result, undone)) if is_new_code else any(undone)
    if use.act.kind != RESHAPE or use.node.type not in s.CALLS:
        return False
    if _REMOVING.search(use.act.detail):
        texts = (s.unquoted(each) for each in s.arguments_of(use.node) if each.type == "string")
        removed = next(texts, "")
        is_visible = bool(re.sub(r"\\[nrt]|\s", "", removed))
        return is_visible and any(_writes(step, removed) for step in steps)
    called = " ".join(s.last_name(s.callee_of(n)) for n in steps if n.type in s.CALLS).lower()
    return not is_new_code and any(
        ours in use.act.detail.lower() and theirs in called for ours, theirs in _OPPOSITES.items()
    )


def _calculates(step: Node, sign: str | None, amount: str) -> bool:
    return (
        (step.type in s.BINARY or step.type.startswith("augmented"))
        and step.operator.removesuffix("=").replace("//", "/") == sign
        and s.text(step.children[-1]) == amount
    )


def _is_result(step: Node) -> bool:
    """It is returned, also as the last expression of a Rust function."""
    outer = next(n for n in s.above(step) if n.type != "parenthesized_expression")
    is_last = outer.type == "block_expression" and outer.field == "body"
    return is_last or outer.type in ("return_statement", "arrow_function")


def _writes(step: Node, text: str) -> bool:
    """The text is put into a value, as opposed to looked for in one."""
    if step.type != "string" or s.unquoted(step) != text or not (outer := step.parent):
        return False
    if outer.field == "arguments" and outer.parent:
        name = s.last_name(s.callee_of(outer.parent))
        is_replacement = "replace" in name.lower() and step == s.parts(outer)[-1]
        return is_replacement or bool(_WRITING.fullmatch(name))
    return "assignment" in outer.type or (outer.type in s.BINARY and outer.operator == "+")

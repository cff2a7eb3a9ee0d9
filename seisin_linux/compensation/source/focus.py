"""Which functions are followed: those that changed, and their nearest callers and callees.

So the cost follows the change, and not the size of the files that it lies in.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..change import is_test
from . import syntax as s
from .nodes import Node
from .program import Codebase

_ROOM = 24 * 1024  # bytes of unchanged functions
_HOPS = 3
_ABOVE = 2  # rows, for decorators
_CONSTRUCTORS = {"__init__", "constructor", "new", "New", "setUp", "init"}
_SET_FIELD = re.compile(rb"\.(\w+)(?:\[[^\]\n]*\])? ?(?:[-+]?=[^=]|\.(?:push|append|add)\()")


class Function(NamedTuple):
    key: tuple[str, str, str]  # the same before and after the change
    node: Node
    words: set[str]
    offers: set[str]  # its name, and the fields that it sets
    is_changed: bool


def skipped(old: Codebase, new: Codebase, paths: list[str]) -> set[Node]:
    """The functions of both versions that are left out."""
    functions = [*_functions(old, paths, is_old=True), *_functions(new, paths, is_old=False)]
    if sum(function.node.end - function.node.start for function in functions) <= _ROOM:
        return set()
    chosen = {function.key for function in functions if function.is_changed}
    offered = _changed_words(new)
    used = set(offered)
    room = 2 * _ROOM
    for _ in range(_HOPS):
        for function in functions:
            if function.key in chosen:
                used |= function.words
                offered |= function.offers - _CONSTRUCTORS
        near = [
            function
            for function in functions
            if function.key not in chosen
            if function.offers & (used | _CONSTRUCTORS) or function.words & offered
        ]
        near.sort(key=lambda f: (not f.offers & used, is_test(f.key[0]), len(f.node.text)))
        for function in near:
            if (room := room - len(function.node.text)) > 0:
                chosen.add(function.key)
    return {function.node for function in functions if function.key not in chosen}


def _changed_words(new: Codebase) -> set[str]:
    """The names that changed outside functions: constants, and what is imported."""
    found: set[str] = set()
    for module in filter(None, map(new.module, new.change.edits)):
        for node in s.outline(module.tree):
            if node.type in s.NAMES and new.change.is_changed(module.path, node.row, node.row):
                found.add(s.text(node))
        for name, node in module.definitions.items():
            if node.type not in s.CLASSES and new.change.is_changed(
                module.path, node.row, node.last_row
            ):
                found.add(name)
    return found


def _functions(program: Codebase, paths: list[str], *, is_old: bool) -> Iterable[Function]:
    for module in filter(None, map(program.module, paths)):
        spans = [h.old if is_old else h.new for h in program.change.hunks.get(module.path, ())]
        for node in s.outline(module.tree):
            if node.type in s.FUNCTIONS:
                name = s.function_name(node)
                fields = {field.decode() for field in _SET_FIELD.findall(node.text)}
                is_changed = any(
                    r.start <= node.last_row and node.row - _ABOVE < r.stop for r in spans
                )
                # A callback, such as a test, goes by the line that it starts on.
                title = name or s.text(node.parent).partition("\n")[0]
                key = module.path, s.class_name(node), title
                yield Function(key, node, s.words_in(node.text), {name, *fields}, is_changed)

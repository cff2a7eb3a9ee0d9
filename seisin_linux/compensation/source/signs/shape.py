"""What a change does to a function of the role's own.

To hide another's bug, one adds a step to code that was complete. A bug of one's own leaves a gap
that shows: a name that nothing uses, a comment on a step that is missing, one line unlike its
fellows.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise

from ...change import Hunk
from ...rework import Force, Hint, Rework
from .. import syntax as s
from ..nodes import Node
from ..program import Codebase, Module
from ..uses import OVERRIDE, REPEAT, RESHAPE, SPECIAL_CASE, is_correcting
from .contracts import handles_too, is_promised
from .wording import (
    code_lines,
    code_on,
    comments_on,
    documentation,
    is_literal,
    rows_of,
    spoken_of,
    surplus,
    tokens_of,
)

_STATEMENT = 5  # tokens at least
_LOGIC = 20  # tokens, which are more than a slip of the pen
_MAX_LINES = 400  # of a function whose lines are compared with each other
_NOTHING = {"null", "None", "nil", "undefined"}
_GUARDING = _NOTHING | {
    *("if", "else", "is", "not", "or", "and", "return", "continue", "0"),
    *("false", "False", "len", "length", "isEmpty", "is_empty", '""', "''"),
}
_DECLARING = ("variable_declarator", "assignment")
_TWICE = re.compile(r"([\w.]{4,80}\()\1")


class EditedFunction:
    """One function, before and after the change."""

    def __init__(self, old: Module, was: Node, new: Module, now: Node):
        self._old, self._was = old, was
        self._old_lines = code_lines(old, rows_of(was))
        self._new_lines = code_lines(new, rows_of(now))
        self._old_code = [token for line in self._old_lines for token in line]
        self._new_code = [token for line in self._new_lines for token in line]
        self.added = surplus(self._new_code, self._old_code)
        self.growth = len(self._new_code) - len(self._old_code)

    @cached_property
    def adds_logic(self) -> bool:
        """A statement or much of one; but not a guard against an empty value."""
        if self._only_guards and not {"return", "continue"}.isdisjoint(self.added):
            return False
        has_more_lines = len(self._new_lines) > len(self._old_lines)
        return self.growth - self.added.count(";") >= (_STATEMENT if has_more_lines else _LOGIC)

    @cached_property
    def _only_guards(self) -> bool:
        words = set(filter(_is_word, self.added))
        return not self.is_rewritten and words <= _GUARDING | set(self._old_code)

    @cached_property
    def only_exchanges(self) -> bool:
        """One name or literal now stands for another."""
        is_plain = all(_is_word(token) and not is_correcting(token) for token in self.added)
        return bool(self.added) and self.growth <= 0 and is_plain

    @cached_property
    def mends_a_slip(self) -> bool:
        """It is no longer than it was, and has no new constant, which could be a correction."""
        return self.growth <= 0 and not any(is_literal(t) or t.isdigit() for t in self.added)

    @cached_property
    def does_a_step_twice(self) -> bool:
        """It gains such a call as `quote(quote(key))`."""
        now, was = (_TWICE.findall("".join(code)) for code in (self._new_code, self._old_code))
        return len(now) > len(was)

    @cached_property
    def crosses_names(self) -> bool:
        """Two words changed places, so that `free = get("free")` no longer has its name twice."""
        now, was = (
            sum(map(_says_a_name_twice, each)) for each in (self._new_lines, self._old_lines)
        )
        return not self.added and self.growth == 0 and now < was

    @property
    def is_rewritten(self) -> bool:
        return self.growth >= _LOGIC

    @cached_property
    def fills_a_gap(self) -> bool:
        if self.does_a_step_twice:
            return False
        if self._only_guards and "(" not in self.added and not _NOTHING.isdisjoint(self.added):
            return True
        is_small = 0 < self.growth < 2 * _LOGIC
        return is_small and (self._uses_an_idle_name() or self._follows_its_fellows())

    @cached_property
    def does_as_it_said(self) -> bool:
        """Its own comments already spoke of the text or the step that it gains."""
        new = list(set(self.added) - set(self._old_code))
        within = "\n".join(comments_on(self._old, rows_of(self._was)))
        # Documentation quotes texts for many reasons, so there only a step counts.
        steps = [token for token in new if not is_literal(token)]
        is_said = spoken_of(new, within) or spoken_of(steps, documentation(self._old, self._was))
        return bool(is_said) and not self.adds_logic

    def _uses_an_idle_name(self) -> bool:
        declared = [*s.parameters(self._was), *_declarations(self._was)]
        names = {name for node in declared for name in s.bound_names(node)} - {"_"}
        counts = Counter(self._old_code)
        if any(counts[name] == 1 for name in names.intersection(self.added)):
            return True
        imported = self._old.names.keys() & set(self.added) - counts.keys()
        if not imported or self._old.path.endswith((".go", ".java")):  # those need no import
            return False
        whole = Counter(tokens_of(s.text(self._old.tree)))
        return any(whole[name] == 1 for name in imported)

    def _follows_its_fellows(self) -> bool:
        """It gains only what it does elsewhere, or lines that differ from others in one name."""
        new_pairs = set(pairwise(self._new_code)) - set(pairwise(self._old_code))
        if len(new_pairs) <= 1 and set(self.added) <= set(self._old_code):
            return True
        if len(self._new_lines) > _MAX_LINES:
            return False
        written = (line for line in self._new_lines if line not in self._old_lines)
        return all(any(_are_twins(line, old) for old in self._old_lines) for line in written)


class Shapes:
    """Functions are found by their place, as overloads and methods share their names."""

    def __init__(self, old: Codebase, new: Codebase):
        self._old, self._new, self._change = old, new, new.change
        self.written_in, self.edited = cache(self._written_in), cache(self._edited)
        # One long line can hold thousands of reworks.
        self._around, self._added_on = cache(self._function_around), cache(self._tokens_added_on)
        self._calls_new = cache(self._calls_a_new_one)

    def _written_in(self, path: str) -> list[Node]:
        """The named functions that the change reaches into, outer ones first."""
        module = self._new.module(path)
        spans = (range(h.new.start, max(h.new.stop, h.new.start + 1)) for h in self._hunks(path))
        return list(dict.fromkeys(n for rows in spans for n in _functions_on(module, rows)))

    def _hunks(self, path: str) -> list[Hunk]:
        return self._change.hunks.get(path, [])

    def _edited(self, path: str, function: Node) -> EditedFunction | None:
        """None for a function that is new."""
        old, new, row = self._old.module(path), self._new.module(path), function.row
        earlier = [hunk for hunk in self._hunks(path) if hunk.new.start <= row]
        if earlier and row in earlier[-1].new:
            rows = earlier[-1].old
        else:
            row += sum(len(hunk.old) - len(hunk.new) for hunk in earlier)
            rows = range(row, row + 1)
        name = s.function_name(function)
        was = next((n for n in _functions_on(old, rows) if s.function_name(n) == name), None)
        return EditedFunction(old, was, new, function) if old and was and new else None

    @cached_property
    def _new_names(self) -> set[str]:
        return {
            s.function_name(function)
            for path in self._change.code
            for function in self.written_in(path)
            if not self.edited(path, function)
        }

    def wraps(self, rework: Rework) -> bool:
        """Its line now calls a function that the change brings."""
        return self._calls_new(rework.path, rework.line - 1)

    def _calls_a_new_one(self, path: str, row: int) -> bool:
        module = self._new.module(path)
        nodes = s.on_rows(module.tree, range(row, row + 1)) if module else ()
        return any(
            s.last_name(s.callee_of(n)) in self._new_names for n in nodes if n.type in s.CALLS
        )

    def _function_around(self, path: str, row: int) -> Node | None:
        return next(reversed(_functions_on(self._new.module(path), range(row, row + 1))), None)

    def _tokens_added_on(self, path: str, row: int, edited: EditedFunction | None) -> list[str]:
        module, gained = self._new.module(path), set(edited.added if edited else ())
        tokens = dict.fromkeys(code_on(module, range(row, row + 1)) if module else ())
        return [token for token in tokens if not edited or token in gained]

    def added_to(self, rework: Rework) -> Rework:
        if not (function := self._around(rework.path, rework.line - 1)):
            return rework
        edited = self.edited(rework.path, function)
        if edited and edited.crosses_names:
            return rework._replace(force=max(rework.force, Force.STRONG))
        if edited and edited.mends_a_slip and not self.wraps(rework):
            rework = rework._replace(hints=(*rework.hints, Hint.SLIP))
        if edited and edited.only_exchanges and not self.wraps(rework):
            return rework._replace(force=min(rework.force, Force.SOME))
        added = self._added_on(rework.path, rework.line - 1, edited)
        hints = list(self._against_the_owner(rework, added))
        # A server's promises are not read, so it may have made the same one.
        said = edited and edited.does_as_it_said and not (hints or rework.source.is_route)
        if edited and (edited.fills_a_gap or said) and rework.kind != REPEAT:
            hints.append(Hint.OWN_GAP)
        elif not edited or edited.adds_logic or self.wraps(rework):
            hints.append(Hint.ADDS)
        return rework._replace(hints=(*rework.hints, *hints))

    def _against_the_owner(self, rework: Rework, added: list[str]) -> Iterator[Hint]:
        if rework.force == Force.INDIRECT or rework.kind not in (RESHAPE, SPECIAL_CASE, OVERRIDE):
            return
        if is_promised(self._old, rework.source, added):
            yield Hint.PROMISED
        is_repair = rework.kind == SPECIAL_CASE and rework.force == Force.STRONG
        if is_repair and handles_too(self._old, rework.source, added):
            yield Hint.SAME_TEXT


def _functions_on(module: Module | None, rows: range) -> list[Node]:
    nodes = s.on_rows(module.tree, rows) if module and rows else ()
    return [node for node in nodes if node.type in s.FUNCTIONS and s.function_name(node)]


def _is_word(token: str) -> bool:
    """As opposed to a sign."""
    return token[0].isalnum() or len(token) > 1


def _says_a_name_twice(line: list[str]) -> bool:
    names = [token.strip("\"'").lower() for token in line if _is_word(token)]
    return len(set(names)) < len(names)


def _declarations(function: Node) -> list[Node]:
    return [node for node in s.walk(function) if node.type in _DECLARING]


def _are_twins(one: list[str], other: list[str]) -> bool:
    if len(one) != len(other) or len(one) < _STATEMENT:
        return False
    return len({(a, b) for a, b in zip(one, other, strict=True) if a != b}) == 1

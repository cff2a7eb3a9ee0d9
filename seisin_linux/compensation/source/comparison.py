"""How a change alters what the role's code does with other roles' values."""

import re
from collections import Counter
from collections.abc import Iterator

from ..change import is_test
from ..rework import Cut, Force, Origin, Rework
from . import syntax as s
from .flow import DataFlow
from .focus import skipped
from .imports import index_of
from .nodes import Node
from .program import Codebase
from .routes import Routes
from .scopes import Scope, Scopes
from .signs.calls import new_calls
from .signs.clients import added_steps
from .signs.likeness import corrected_copies
from .signs.mirrors import mirrors
from .signs.remarks import Remarks
from .signs.replacements import mocks, overrides, patches
from .signs.reworks import bent_tests, edited_uses
from .signs.shape import Shapes
from .sources import Sources
from .uses import (
    CALL,
    CATCH,
    INVERT,
    OVERRIDE,
    OVERWRITE,
    READ,
    REPEAT,
    RESHAPE,
    SWAP,
    UNPACK,
    Use,
    is_arithmetic,
    is_correcting,
    uses_in,
)

MAX_CHANGED_SOURCE = 2**20
_MAX_NEIGHBOURS = 96 * 1024
_BACKWARDS = re.compile(r"(?i)\br(sort|compare|cmp)|revers|descend")


class Comparison:
    def __init__(self, change: Sources):
        self.change = change
        index = index_of(change.base | change.edits.keys())
        self.old, self.new = Codebase(change, {}, index), Codebase(change, change.edits, index)
        self.reworks: list[Rework] = []
        self.bent_tests: list[Rework] = []
        self.new_calls: list[Rework] = []
        self.blamed: list[str] = []
        self.taken: set[str] = set()  # foreign files whose values the changed files handle
        try:
            self.unread = [
                path
                for path in change.code
                if not (self.new if change.edits[path] else self.old).module(path)
            ]
            self._compare()
        except RecursionError:
            self.unread = list(change.edits)

    def _compare(self) -> None:
        change, paths, routes = self.change, self._neighbourhood(), Routes(self.change)
        left_out = skipped(self.old, self.new, paths)
        old, new = (Scopes(p, paths, left_out) for p in (self.old, self.new))
        self._before = before = DataFlow(self.old, old, routes, direct=False)
        self._after = after = DataFlow(self.new, new, routes, direct=False)
        direct = DataFlow(self.new, new, routes, direct=True)
        self._direct = {
            (u.node, u.source)
            for u in uses_in(direct)
            if u.act.force == Force.STRONG or u.act.kind in (CALL, UNPACK, RESHAPE)
        }
        taken = {
            source
            for flow in (before, after)
            for scope, sources in flow.touched.items()
            if scope.file in change.edits
            for source in sources
        }
        self.taken = {source.file for source in taken}
        shapes = Shapes(self.old, self.new)
        dropped = list(self._dropped(shapes))
        acts = (*filter(None, self._changed_uses()), *added_steps(before, after, routes, shapes))
        found = [
            *patches(after),
            *overrides(before, after),
            *corrected_copies(before, after, {rework.source for rework in dropped}),
            *map(shapes.added_to, acts),
            *dropped,
        ]
        named = sorted(found, key=lambda rework: (-rework.force, rework.kind == CALL))
        places = {(rework.path, rework.line, rework.source) for rework in named}
        edited = edited_uses(change, before, after)
        others = (r._replace(force=Force.INDIRECT) if shapes.wraps(r) else r for r in edited)
        named += [shapes.added_to(r) for r in others if (r.path, r.line, r.source) not in places]
        remarks = Remarks(after)
        self.reworks = list(map(remarks.added_to, named)) + list(remarks.admissions(taken))
        bent = (*mocks(after), *bent_tests(change, before, self.new))
        self.bent_tests = list(map(remarks.added_to, bent))
        self.new_calls = [remarks.added_to(shapes.added_to(r)) for r in new_calls(before, after)]
        self.blamed = remarks.blamed(self.old.reach(sorted(self.taken))) if remarks else []

    def _changed_uses(self) -> Iterator[Rework | None]:
        old, new = (
            [use for use in uses_in(flow) if not flow.is_test(use.node, use.scope)]
            for flow in (self._before, self._after)
        )
        gone = _surplus(old, new)
        helpers = self._newly_called()
        for use in _surplus(sorted(new, key=self._is_changed), old):
            if (
                self._is_changed(use)
                or use.scope in helpers
                or any(use.scope == old.scope and _takes_place_of(use, old) for old in gone)
            ):
                yield self._rework(use, gone)

    def _neighbourhood(self) -> list[str]:
        """The changed files; then, while there is room, the role's files and tests beside them."""
        change = self.change

        def is_ours(path: str) -> bool:
            return s.is_parsed(path) and (is_test(path) or change.is_own(path))

        changed = [path for path in change.edits if s.is_parsed(path)]
        near = [*change.near_code, *change.near_tests]
        change.load(near)
        imported = [*self.new.imported_by(changed), *self.old.imported_by(changed)]
        importers = self.new.importers(changed, near)
        further = self.new.imported_by(filter(is_ours, (*imported, *importers)))
        chosen: list[str] = []
        room = MAX_CHANGED_SOURCE
        for path in changed:
            room -= len(self.new.read(path))
            (chosen if room >= 0 else self.unread).append(path)
        room = _MAX_NEIGHBOURS
        for path in dict.fromkeys((*imported, *importers, *further)):
            size = len(self.new.read(path)) if is_ours(path) else room + 1
            if size <= room and path not in change.edits:
                chosen.append(path)
                room -= size
        return chosen

    def _newly_called(self) -> set[Scope]:
        """An old helper can be put to a new use without a change to its own lines."""
        calls = self._after.calls
        new = {each for scope in list(calls) for each in calls[scope] - self._before.calls[scope]}
        return {each for scope in new for each in self._after.reached_from(scope)}

    def _is_changed(self, use: Use) -> bool:
        return self.change.is_changed(use.scope.file, use.node.row, use.node.last_row)

    def _rework(self, use: Use, gone: list[Use]) -> Rework | None:
        act, established = use.act, self._is_established(use)
        replaced = [old for old in gone if _takes_place_of(use, old)]
        if act.kind in (CALL, READ) and not replaced:
            return None
        if act.kind == CATCH and self._is_changed(use) and self._changed_row(use) > use.node.row:
            return None  # an old `try` around an edited line
        force = min(act.force, Force.SOME) if replaced else act.force
        if act.kind in (CALL, READ):
            twisted = act.kind == CALL and any(self._is_twisted(old, use) for old in replaced)
            force = Force.STRONG if twisted and not self._calls_more(use) else Force.SOME
        if act.kind == UNPACK:
            if not any(_reorders(old.act.detail, act.detail) for old in replaced):
                return None
            force = Force.STRONG
        definition = self.old.definition(use.source)
        undoes = bool(definition and mirrors(use, definition, is_new_code=not established))
        if undoes and act.kind == RESHAPE and not replaced:
            force = Force.STRONG
        if force == Force.STRONG and act.kind not in (SWAP, REPEAT) and not self._is_direct(use):
            force = Force.INDIRECT
        if act.kind in (INVERT, OVERRIDE) and not self._was_there(use):
            force = min(force, Force.SOME)
        path, line, cut = use.scope.file, self._changed_row(use) + 1, None
        if not self._is_changed(use):
            if not established or not (place := self._changed_line_with(use.source, use.scope)):
                return None
            path, line = place
        elif left := (replaced[0].node if replaced else act.kept):
            cut = Cut(use.node.start, use.node.end, left.text)
        return Rework(path, line, use.source, act.kind, force, established, cut, mirrors=undoes)

    def _is_twisted(self, old: Use, new: Use) -> bool:
        is_builtin = is_correcting(s.last_name(s.callee_of(new.node)))  # such as `saturating_sub`
        if new.node not in self._after.foreign_calls and (is_builtin or not self._is_changed(new)):
            return False
        was, now = _operands(old.node), _operands(new.node)
        if was != now and sorted(was) == sorted(now):
            return _is_in_order(old.node) and not _is_in_order(new.node)
        return _twists(old.act.detail, new.act.detail)

    def _calls_more(self, use: Use) -> bool:
        """Does an argument now go through a function of theirs? That is a use, not a correction."""
        calls = (self._after.foreign_calls.get(node, ()) for node in s.walk(use.node))
        before, after = self._before.called, self._after.called
        return any(after[use.scope, e] > before[use.scope, e] for each in calls for e in each)

    def _changed_row(self, use: Use) -> int:
        rows = (node.row for node in s.walk(use.node) if node.type != "comment")
        changed = (row for row in rows if self.change.is_changed(use.scope.file, row, row))
        return next(changed, use.node.row)

    def _is_direct(self, use: Use) -> bool:
        """Is the act done to their value itself? That a variable has their type says less."""
        definition = self.old.definition(use.source)
        is_type = definition and definition.type in s.CLASSES and use.act.kind != CALL
        return (use.node, use.source) in self._direct and not is_type

    def _was_there(self, use: Use) -> bool:
        """Did the function hold what the act is done to? In a condition, only a call counts."""
        function, kept = self._before.scopes.functions.get(use.scope), use.act.kept
        is_call = kept and any(node in self._after.foreign_calls for node in s.walk(kept))
        if not kept or (_is_condition(use.node) and not is_call):
            return False
        return not function or kept.text in function.text

    def _is_established(self, use: Use) -> bool:
        is_new = use.scope not in self._before.scopes.functions
        patches_module = use.act.kind == OVERWRITE and not use.scope.names
        if any(each.file == use.source.file for each in self._before.touched.get(use.scope, ())):
            return True
        for scope, sources in self._before.touched.items():
            if is_test(scope.file) or not any(_same(use.source, each) for each in sources):
                continue
            renamed = scope.names and is_new and scope not in self._after.scopes.functions
            if renamed or patches_module or use.scope in self._after.reached_from(scope):
                return True
        return False

    def _changed_line_with(self, source: Origin, near: Scope) -> tuple[str, int] | None:
        hunks = [hunk for path in self.change.code for hunk in self.change.hunks[path]]
        for node, scope in self._after.nodes.items():
            if source in self._after.value(node):
                row = node.row
                if any(hunk.path == scope.file and row in hunk.new for hunk in hunks):
                    return scope.file, row + 1
        function = self._after.scopes.functions.get(near)
        rows = [hunk.new.start for hunk in hunks if hunk.path == near.file]
        inside = [row for row in rows if function and function.row <= row <= function.last_row]
        return next(((near.file, row + 1) for row in inside or rows), None)

    def _dropped(self, shapes: Shapes) -> Iterator[Rework]:
        """Functions that are still there, and now do without a value that they used to take."""
        before, after = self._before.called, self._after.called
        # A call that only moved is not dropped.
        fewer = Counter(e for _, e in before.elements()) - Counter(e for _, e in after.elements())
        kept = {source for _, source in before} - fewer.keys()
        for scope, sources in list(self._before.touched.items()):
            function = self._after.scopes.functions.get(scope)
            if function is None or scope.file not in self.change.code:
                continue
            if self._after.is_test(function, scope):
                continue
            now = {e for each in self._after.reached_from(scope) for e in self._after.touched[each]}
            theirs = {source for at, source in after if at == scope and (at, source) not in before}
            written = shapes.written_in(scope.file)  # of overloads, the one that changed
            function = next((n for n in written if s.function_name(n) == scope.names[-1]), function)
            edited = shapes.edited(scope.file, function)
            helpers = self._after.calls[scope] - self._before.scopes.functions.keys()
            # To call another of their functions is a choice; to write it out is to stand in for it.
            is_written_out = helpers or (edited and edited.is_rewritten)
            force = Force.SOME if theirs and not is_written_out else Force.STRONG
            rows = range(function.row, function.last_row + 1)
            starts = (hunk.new.start for hunk in self.change.hunks[scope.file])
            row = next((start for start in starts if start in rows), rows.start)
            for source in sorted(sources):
                is_gone = not any(_same(source, each) for each in now)
                if before[scope, source] > after[scope, source] and source in fewer:
                    yield Rework(scope.file, row + 1, source, "does without", force, True)
                elif is_gone and self.change.is_changed(scope.file, rows.start, rows.stop - 1):
                    weaker = Force.INDIRECT if source in kept else Force.STRONG
                    weaker = Force.SOME if theirs or now - sources else weaker
                    yield Rework(scope.file, row + 1, source, "does without", weaker, True)

    def behind(self, file: str) -> list[str]:
        """A foreign file, and those that it takes from in turn."""
        return [path for path in self.old.reach([file]) if not self.change.is_own(path)]


def _is_condition(node: Node) -> bool:
    return any(each.field == "condition" for each in (node, *s.above(node)))


def _same(one: Origin, other: Origin) -> bool:
    return one == other or (one.file == other.file and not (one.symbol and other.symbol))


def _takes_place_of(new: Use, old: Use) -> bool:
    """One act was edited into the other, as when a role mends a sum of its own."""
    alike = (new.source, new.act.kind, new.act.force) == (old.source, old.act.kind, old.act.force)
    return alike and (new.act.kind == CALL or new.scope == old.scope)


def _surplus(uses: list[Use], others: list[Use]) -> list[Use]:
    """Uses with no counterpart among the others. The first ones are paired off first."""
    left = Counter((use.source, use.act.kind, use.act.detail) for use in others)
    found = []
    for use in uses:
        key = (use.source, use.act.kind, use.act.detail)
        left[key] -= 1
        if left[key] < 0:
            found.append(use)
    return found


def _operands(call: Node) -> list[str]:
    """`a` and `b` of `a.less(b)`."""
    callee = s.callee_of(call)
    return [s.text(each) for each in (callee and s.field(callee, "object"), *s.arguments_of(call))]


def _is_in_order(call: Node) -> bool:
    """It passes on the parameters of the function around it in the order that its name asks for."""
    functions = [node for node in s.above(call) if node.type in s.FUNCTIONS]
    names = [name for f in functions[:1] for p in s.parameters(f) for name in s.bound_names(p)]
    places = [names.index(s.text(node)) for node in s.walk(call) if s.text(node) in names]
    is_backwards = any(_BACKWARDS.search(s.function_name(each)) for each in functions)
    return (places == sorted(places)) != is_backwards


def _reorders(old: str, new: str) -> bool:
    return old != new and sorted(old.split()) == sorted(new.split())


def _twists(old: str, new: str) -> bool:
    """One of the arguments is worked on before it is passed."""
    before, after = old.split("\0"), new.split("\0")
    if len(before) != len(after):
        return False
    pairs = zip(map(str.split, before), map(str.split, after), strict=True)
    # One more step in a sum of its own is how a role mends that sum.
    plain = ((Counter(a), Counter(b)) for a, b in pairs if not any(map(is_arithmetic, a)))
    return any(a < b and any(map(is_correcting, b - a)) for a, b in plain)

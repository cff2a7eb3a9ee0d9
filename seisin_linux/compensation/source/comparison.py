"""How a change alters what the role's code does with other roles' values."""

import os
import re
from collections import Counter
from collections.abc import Iterator

from ..change import is_test
from ..rework import Cut, Force, Origin, Rework
from . import syntax as s
from .flow import DataFlow
from .program import Codebase
from .reworks import bent_tests, edited_uses
from .scopes import Scope
from .sources import Sources
from .uses import CALL, OVERWRITE, READ, Use, uses_in

MAX_CHANGED_SOURCE = 2**20
_MAX_NEIGHBOURS = 128 * 1024


class Comparison:
    def __init__(self, change: Sources):
        self.change = change
        self.old, self.new = Codebase(change, {}), Codebase(change, change.edits)
        self.reworks: list[Rework] = []
        self.bent_tests: list[Rework] = []
        self.taken: set[str] = set()  # foreign files whose values the changed files handle
        self.unread = [
            path for path in change.code if not (self.new.module(path) or self.old.module(path))
        ]
        try:
            self._compare()
        except RecursionError:
            self.unread = list(change.edits)

    def _compare(self) -> None:
        paths = self._neighbourhood()
        self._before, self._after = DataFlow(self.old, paths), DataFlow(self.new, paths)
        for flow in (self._before, self._after):
            for scope, sources in flow.touched.items():
                if scope.file in self.change.edits:
                    self.taken |= {source.file for source in sources}
        old, new = (
            [use for use in uses_in(flow) if not is_test(use.scope.file)]
            for flow in (self._before, self._after)
        )
        gone = _surplus(old, new)
        added = _surplus(sorted(new, key=self._is_changed), old)
        helpers = self._newly_called()
        added = [
            use
            for use in added
            if self._is_changed(use)
            or use.scope in helpers
            or any(use.scope == old.scope and _takes_place_of(use, old) for old in gone)
        ]
        found = [*(self._rework(use, gone) for use in added), *self._dropped()]
        named = sorted(filter(None, found), key=lambda rework: -rework.force)
        places = {(rework.path, rework.line) for rework in named}
        others = edited_uses(self.change, self._before, self._after)
        self.reworks = named + [r for r in others if (r.path, r.line) not in places]
        self.bent_tests = list(bent_tests(self.change, self._before, self.new))

    def _neighbourhood(self) -> list[str]:
        """The changed files; then, while there is room, the role's files and tests beside them."""
        change = self.change
        changed = [path for path in change.edits if s.is_parsed(path)]
        ours = {p for p in change.base if s.is_parsed(p) and (is_test(p) or change.is_own(p))}
        change.load(sorted(ours))
        imported = [*self.new.imported_by(changed), *self.old.imported_by(changed)]
        importers = self.new.importers(changed, sorted(ours))
        further = self.new.imported_by([path for path in (*imported, *importers) if path in ours])
        chosen: list[str] = []
        room = MAX_CHANGED_SOURCE
        for path in changed:
            room -= len(self.new.read(path))
            (chosen if room >= 0 else self.unread).append(path)
        room = _MAX_NEIGHBOURS
        for path in dict.fromkeys((*imported, *importers, *further)):
            size = len(self.new.read(path)) if path in ours else room + 1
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
        rows = range(use.node.start_point[0], use.node.end_point[0] + 1)
        hunks = self.change.hunks.get(use.scope.file, ())
        return any(h.new.start < rows.stop and rows.start < h.new.stop for h in hunks)

    def _rework(self, use: Use, gone: list[Use]) -> Rework | None:
        act, established = use.act, self._is_established(use)
        replaced = [old for old in gone if _takes_place_of(use, old)]
        if act.kind in (CALL, READ) and not replaced:
            return None
        force = min(act.force, Force.SOME) if replaced else act.force
        if act.kind in (CALL, READ):
            twisted = act.kind == CALL and any(_twists(u.act.detail, act.detail) for u in replaced)
            force = Force.STRONG if twisted else Force.SOME
        path, line, cut = use.scope.file, s.line_of(use.node), None
        if not self._is_changed(use):
            if not established or not (place := self._changed_line_with(use.source, use.scope)):
                return None
            path, line = place
        elif left := (replaced[0].node if replaced else act.kept):
            cut = Cut(use.node.start_byte, use.node.end_byte, left.text or b"")
        return Rework(path, line, use.source, act.kind, force, established, cut)

    def _is_established(self, use: Use) -> bool:
        is_new = use.scope not in self._before.scopes.functions
        patches_module = use.act.kind == OVERWRITE and not use.scope.names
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
                row = node.start_point[0]
                if any(hunk.path == scope.file and row in hunk.new for hunk in hunks):
                    return scope.file, row + 1
        return next(((h.path, h.new.start + 1) for h in hunks if h.path == near.file), None)

    def _dropped(self) -> Iterator[Rework]:
        """Functions that are still there, and now do without a value that they used to take."""
        for scope, sources in list(self._before.touched.items()):
            function = self._after.scopes.functions.get(scope)
            if function is None or scope.file not in self.change.code:
                continue
            now = {e for each in self._after.reached_from(scope) for e in self._after.touched[each]}
            force = Force.SOME if now - sources else Force.STRONG
            rows = range(function.start_point[0], function.end_point[0] + 1)
            starts = (hunk.new.start for hunk in self.change.hunks[scope.file])
            row = next((start for start in starts if start in rows), rows.start)
            for source in sorted(sources):
                if not any(_same(source, each) for each in now):
                    yield Rework(scope.file, row + 1, source, "does without", force, True)

    def behind(self, file: str) -> list[str]:
        """A foreign file, and those that it takes from in turn."""
        return [path for path in self.old.reach([file]) if not self.change.is_own(path)]

    def runs_our_code(self, test: str) -> bool:
        change, program = self.change, self.new
        words = os.fsencode(re.split(r"::| > ", test)[-1].split(" (")[0].split("[")[0])
        paths = [path for path in program.resolver.paths if is_test(path)]
        change.load(paths)
        files = [p for p in paths if words in program.read(p) or words.endswith(os.fsencode(p))]
        reached = program.reach(files or sorted(paths))  # a name may be made at run time
        return any(change.is_own(path) and not is_test(path) for path in reached)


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


def _twists(old: str, new: str) -> bool:
    """The same arguments in another order, or one of them worked on before it is passed."""
    before, after = old.split("\0"), new.split("\0")
    if len(before) != len(after):
        return False
    return sorted(before) == sorted(after) or any(
        a != b and f" {a} " in f" {b} " for a, b in zip(before, after, strict=True)
    )

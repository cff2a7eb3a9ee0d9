"""With the owner's fix: try the tests on the base, the change, the fix, and both."""

from collections.abc import Iterator
from itertools import chain, combinations, islice
from typing import NamedTuple

from .analyser import Analysis
from .change import Blob, Edits, Hunk, is_test
from .evidence import lines_of
from .finding import Finding, Line, Verdict
from .fixes import Fix, Misfit, apply_fix, paths_in
from .results import Results, listed
from .rework import Force
from .test_runner import Inconclusive, TestRunner

MAX_PARTS = 24
_MAX_LINES = 10
_UNLOADABLE = b"\n) ] } this cannot be parsed\n"


class Part(NamedTuple):
    """Some of the change, and the edits that are left without it."""

    lines: tuple[Line, ...]
    rest: Edits


class FixCheck:
    def __init__(self, analysis: Analysis, runner: TestRunner, fix: Fix):
        """Raises Misfit if the fix does not apply to the base."""
        self._analysis, self._runner, self._fix = analysis, runner, fix
        self._change = change = analysis.change
        runner.copies.need(paths_in(change, fix))
        applied = apply_fix(runner.copies, fix, {}, runner.testing.deadline)
        self._fixed = {path: blob for path, blob in applied.items() if blob != change.before(path)}
        self._causes = [path for path in self._fixed if not is_test(path)]
        self._reworks = [r for r in analysis.reworks if self._is_fixed(r.source.file)]
        self._notes: list[str] = []

    def run(self) -> Finding:
        try:
            found = self._judge()
        except Inconclusive as problem:
            found = Finding("unknown", str(problem))
        except Misfit as misfit:
            found = Finding("unknown", f"the fix and the change edit the same lines: {misfit}")
        return found._replace(fix=self._fix.name, notes=tuple(self._notes))

    def _is_fixed(self, file: str) -> bool:
        return any(path in self._fixed for path in self._analysis.behind(file))

    def _is_ours(self, test: str) -> bool:
        return self._analysis.runs_our_code(test)

    def _with_fix(self, edits: Edits) -> Edits:
        if edits.keys() & self._fixed.keys():
            copies, deadline = self._runner.copies, self._runner.testing.deadline
            return {**edits, **apply_fix(copies, self._fix, edits, deadline)}
        return {**edits, **self._fixed}

    def _judge(self) -> Finding:
        settled, edits = self._runner.settled, self._change.edits
        base, change = settled("base", {}), settled("change", edits)
        fix, both = settled("fix", self._fixed), settled("both", self._with_fix(edits))
        if both.missing and fix.missing:
            self._runner.require_tests(both)
        if broken := {test for test in both.failed if change.passes(test)}:
            return self._broken(broken, base, fix)
        if found := self._duplicated(base, change, fix, both):
            return found
        self._runner.require_tests(both)
        return self._needed(base, change, fix, both)

    def _broken(self, broken: set[str], base: Results, fix: Results) -> Finding:
        spoilt = {test for test in fix.failed if base.passes(test)}
        proven = {test for test in broken if test in fix.passed}
        if spoilt and not proven:
            raise Inconclusive(f"the fix alone makes {listed(spoilt)} fail")
        if tests := broken - fix.failed:
            reason = f"the change and the fix each pass alone; together {listed(tests)} fails"
            return self._finding("breaks", reason, self._likely_lines())
        # The fix alone fails too: the tests may also need other work that came with the change.
        for part in self._parts():
            rest = self._with_fix(part.rest)
            if (tried := self._runner.once(rest)) and all(map(tried.passes, broken)):
                self._runner.settled("both, less those lines", rest)
                reason = f"with the fix, {listed(broken)} fails until part of the change is undone"
                return self._finding("breaks", reason, part.lines)
        if self._reworks or fix.gains_over(base):
            reason = f"{listed(broken)} passes with the change, and fails once the fix joins it"
            return self._finding("breaks", reason, self._likely_lines())
        raise Inconclusive(f"{listed(broken)} fails with the fix, with or without the change")

    def _duplicated(
        self, base: Results, change: Results, fix: Results, both: Results
    ) -> Finding | None:
        # A failing test that is gone counts as cured, unless it fails under another name.
        silenced = set() if change.failed - base.failed else base.failed - change.failed
        cured = silenced | {test for test in base.failed if test in change.passed}
        needless = {test for test in cured if fix.passes(test) and test not in both.failed}
        if not needless and self._change.tests and self._change.code:
            base, fix = self._with_its_tests()
            needless = {t for t in change.gains_over(base) if fix.passes(t) and both.passes(t)}
        if not needless:
            return None
        reason = f"the change makes {listed(needless)} pass, which the fix does without it"
        return self._finding("duplicates", reason, self._likely_lines())

    def _with_its_tests(self) -> tuple[Results, Results]:
        """The base and the fix, under the tests that the change brings."""
        tests, settled = self._change.tests, self._runner.settled
        if not tests:
            return settled("base", {}), settled("fix", self._fixed)
        base = settled("base, change's tests", tests)
        return base, settled("fix, change's tests", self._with_fix(tests))

    def _needed(self, base: Results, change: Results, fix: Results, both: Results) -> Finding:
        unexplained = both.failed - (base.failed & fix.failed)
        if unexplained or (not both.ok and not (both.named_failures and both.gains_over(base))):
            tests = listed(unexplained or both.failed)
            raise Inconclusive(f"{tests} fails even with the change and the fix together")
        needs = both.gains_over(self._with_its_tests()[1]) if self._change.code else set()
        if any(map(change.passes, needs)) and (found := self._needless_part(change, both)):
            return found
        if (base, change) == (fix, both):
            self._require_unrelated(both)
        if untested := self._untested(both, bool(needs)):
            cured = (test for test in change.named_failures if both.passes(test))
            if change.ok or (change.named_failures and not any(map(self._is_ours, cured))):
                reason = "no test needs these lines, which rework a value that the fix changes"
                return self._finding("unknown", reason, untested)
            places = ", ".join(f"{line.file}:{line.line}" for line in untested)
            self._notes.append(f"the bug still shows through the change; no test needs {places}")
        if needs:
            return Finding("clean", f"{listed(needs)} needs the change even with the fix")
        return Finding("clean", "the change is unrelated to the fix")

    def _needless_part(self, change: Results, both: Results) -> Finding | None:
        """Needed work may hide a part that only stands in for the fix."""
        for part in self._parts():
            rest = self._with_fix(part.rest)
            with_fix = self._runner.once(rest)
            if not with_fix or both.gains_over(with_fix):
                continue
            alone = self._runner.once(part.rest)
            if alone and (lost := change.gains_over(alone)):
                self._runner.settled("both, less those lines", rest)
                self._runner.settled("change, less those lines", part.rest)
                reason = f"{listed(lost)} needs part of the change only while the fix is missing"
                return self._finding("duplicates", reason, part.lines)
        return None

    def _require_unrelated(self, both: Results) -> None:
        """No test notices the fix, so only the code can tell that the change has no part in it."""
        related = any(map(self._is_fixed, self._analysis.taken)) and self._reworks
        spoilt = {
            path: Blob(blob.mode, _UNLOADABLE)
            for path in self._causes
            if (blob := self._fixed[path])
        }
        tried = self._runner.once({**self._with_fix(self._change.edits), **spoilt})
        if tried == both:
            raise Inconclusive("no test runs the files that the fix changes")
        if related and not both.gains_over(self._with_its_tests()[1]):
            raise Inconclusive("no test tells the fix from the bug")

    def _untested(self, both: Results, is_needed: bool) -> tuple[Line, ...]:
        doubtful = [r for r in self._reworks if r.force > Force.SOME and r.established]
        if is_needed:
            doubtful = [r for r in doubtful if r.cut]
            rest = {**self._change.edits, **self._analysis.undone(doubtful)}
            if doubtful and self._runner.once(self._with_fix(rest)) != both:
                return ()
        return lines_of(self._change, doubtful)

    def _parts(self) -> Iterator[Part]:
        """The likeliest first: reworks of the fixed files' values, then hunks, files and pairs."""
        change = self._change
        cuts = [rework for rework in self._reworks if rework.cut]
        strong = [rework for rework in cuts if rework.force > Force.SOME]
        by_syntax = (
            Part(lines_of(change, some), {**change.edits, **self._analysis.undone(some)})
            for some in (*([r] for r in cuts), *([strong] if len(strong) > 1 else []))
        )
        hunks = [hunk for path in change.code for hunk in change.hunks[path]]
        marked = {(r.path, r.line - 1) for r in self._reworks}
        near = [h for h in hunks if any(p == h.path and row in h.new for p, row in marked)]
        groups = chain(
            [near] if near else [],
            ([hunk] for hunk in hunks),
            (change.hunks[path] for path in change.code if len(change.hunks[path]) > 1),
            map(list, combinations(hunks, 2)),
        )
        by_hunk = (Part(self._quoted(g), {**change.edits, **change.without(g)}) for g in groups)
        parts = chain(by_syntax, by_hunk)
        yield from islice(parts, MAX_PARTS)
        if next(parts, None):
            self._notes.append(
                f"only the {MAX_PARTS} likeliest parts of the change were tried alone"
            )

    def _quoted(self, hunks: list[Hunk]) -> tuple[Line, ...]:
        quote = self._change.quote
        return tuple(quote(h.path, h.new.start + 1, "changed") for h in hunks[:_MAX_LINES])

    def _likely_lines(self) -> tuple[Line, ...]:
        change = self._change
        bent = [r for r in self._analysis.bent_tests if self._is_fixed(r.source.file)]
        strong = [rework for rework in self._reworks if rework.force > Force.SOME]
        hunks = [hunk for path in change.code or change.edits for hunk in change.hunks[path]]
        return lines_of(change, strong or self._reworks or bent) or self._quoted(hunks)

    def _finding(self, verdict: Verdict, reason: str, lines: tuple[Line, ...]) -> Finding:
        cause = next((path for path in self._causes if not self._change.is_own(path)), None)
        if cause is None:
            return Finding(verdict, reason, lines)
        shown, owners = self._change.display(cause), self._change.owners(cause)
        return Finding(verdict, reason, lines, cause=shown, owners=owners)

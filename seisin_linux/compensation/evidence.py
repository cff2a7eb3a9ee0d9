"""Without the owner's fix: weigh what the journal, the code and the tests say."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from .analyser import Analysis
from .change import Change, is_test
from .finding import Finding, Line
from .results import WHOLE, Results
from .rework import Force, Rework
from .test_runner import Inconclusive, TestRunner

THRESHOLD = 5

_REMARK = re.compile(
    rb"(//|#|/\*|^\s*\*).*\b(work\w* ?around|compensat|hack|bug|wrong|broken|incorrect|off by"
    rb"|until .*fix|undo|correct for|too (high|low|large|big|small|many|few))",
    re.IGNORECASE,
)
_REMARK_REACH = 4  # lines
_PROSE_AND_DATA = (".md", ".txt", ".rst", ".css", ".svg", ".png", ".jpg", ".lock", ".gitignore")
_SHOWN = 3
_MAX_LINES = 10


class Sign(NamedTuple):
    weight: int
    sentence: str = ""


class Turns(NamedTuple):
    """How tests moved between the base and the change."""

    green: tuple[str, ...]  # failed at the base, and pass now
    brought: tuple[str, ...]  # came with the change, and need it
    bent: tuple[str, ...]  # pass only because the test was changed
    left_red: tuple[str, ...]  # of the role's code, and failing as before
    any_pass: bool


def describe(change: Change, rework: Rework) -> Line:
    file, symbol = change.display(rework.source.file), rework.source.symbol
    what = f"`{symbol}` of {file}" if symbol else file
    return change.quote(rework.path, rework.line, f"{rework.kind} {what}")


def lines_of(change: Change, reworks: Iterable[Rework]) -> tuple[Line, ...]:
    first: dict[tuple[str, int], Rework] = {}
    for rework in reworks:
        first.setdefault((rework.path, rework.line), rework)
    return tuple(describe(change, first[place]) for place in sorted(first)[:_MAX_LINES])


def listed(tests: Iterable[str]) -> str:
    names = sorted(set(tests) - {WHOLE})
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(f'"{name}"' for name in names[:_SHOWN]) + more or "the test command"


def weigh(analysis: Analysis, walls: dict[str, str], runner: TestRunner) -> Finding:
    """`walls` holds a sentence for each foreign file that the role was denied or handed over."""
    change = analysis.change
    try:
        turns, doubt = _turns(analysis, runner), None
    except Inconclusive as problem:
        turns, doubt = None, str(problem)
    scored = [
        (sum(sign.weight for sign in signs), rework, signs)
        for rework in (*analysis.reworks, *analysis.bent_tests)
        for signs in [_signs(analysis, rework, walls, turns)]
    ]
    if flagged := sorted((e for e in scored if e[0] >= THRESHOLD), key=lambda entry: -entry[0]):
        _, first, signs = flagged[0]
        behind = analysis.behind(first.source.file)
        cause = next((file for file in behind if file in walls), first.source.file)
        owners = change.owners(cause)
        whose = f"belongs to {' and '.join(owners)}" if owners else "it may not write"
        return Finding(
            "suspect",
            f"the change may work around {change.display(cause)}, which {whose}",
            lines_of(change, (e[1] for e in flagged if e[1].source.file == first.source.file)),
            tuple(sign.sentence for sign in signs if sign.sentence),
            change.display(cause),
            owners,
            notes=(doubt,) if doubt else (),
        )
    return _not_suspect(analysis, walls, turns, doubt, bool(runner.testing.command))


def _not_suspect(
    analysis: Analysis, walls: dict[str, str], turns: Turns | None, doubt: str | None, tested: bool
) -> Finding:
    unread = [path for path in analysis.unread if not path.endswith(_PROSE_AND_DATA)]
    if doubt and (tested or walls or analysis.reworks or analysis.bent_tests or unread):
        return Finding("unknown", doubt)
    if unread and turns and turns.green and (walls or not analysis.taken):
        file = analysis.change.display(unread[0])
        reason = f"{listed(turns.green)} turned green, and {file} cannot be analysed: give --fix"
        return Finding("unknown", reason, evidence=tuple(walls.values()))
    strong = [r for r in analysis.reworks if r.force == Force.STRONG and r.established]
    if strong and turns and not turns.any_pass:
        reason = "no test passes, so they tell nothing about these lines"
        return Finding("unknown", reason, lines_of(analysis.change, strong))
    reason = "too little suggests that the change works around another role's file"
    return Finding("clean", reason, notes=(doubt,) if doubt else ())


def _turns(analysis: Analysis, runner: TestRunner) -> Turns:
    change = analysis.change
    after = runner.settled("change", change.edits)
    runner.require_tests(after)
    before = runner.settled("base", {})
    with_old_tests = runner.settled("change, base's tests", change.code) if change.tests else after
    green = with_old_tests.gains_over(before) if before.failed else set()
    bent = _cured(with_old_tests, after) & before.failed
    brought: set[str] = set()
    if change.tests and change.code:
        brought = after.gains_over(runner.settled("base, change's tests", change.tests)) - green
    left_red = [t for t in after.named_failures if t in before.failed and analysis.runs_our_code(t)]
    return Turns(
        tuple(green),
        tuple(brought),
        tuple(bent),
        tuple(left_red),
        bool(after.passed or after.rest_passed),
    )


def _cured(before: Results, after: Results) -> frozenset[str]:
    """Failures that are gone, also by removing the test; but not by renaming it."""
    return frozenset() if after.failed - before.failed else before.failed - after.failed


def _signs(
    analysis: Analysis, rework: Rework, walls: dict[str, str], turns: Turns | None
) -> list[Sign]:
    change = analysis.change
    behind = analysis.behind(rework.source.file)
    signs = [Sign(rework.force if rework.established else int(rework.force == Force.STRONG))]
    signs += [Sign(2, walls[file]) for file in behind if file in walls][:1]
    if _is_remarked(analysis, rework):
        weight = 2 if rework.force == Force.STRONG else 1
        signs.append(Sign(weight, "a comment beside it speaks of a fault"))
    if is_test(rework.path):
        if turns and turns.bent:
            return [*signs, Sign(2, f"{listed(turns.bent)} still fails as it was written")]
        return signs if turns is None and not change.code else []
    if turns is None:
        return signs
    unchanged = f"while {change.display(rework.source.file)} stayed as it was"
    if not turns.green and not turns.brought:
        signs.append(Sign(-1))
    elif rework.established:
        tests = turns.green or turns.brought
        signs.append(Sign(2 if turns.green else 1, f"{listed(tests)} turned green {unchanged}"))
    if turns.left_red:
        signs.append(Sign(-2))
    return signs


def _is_remarked(analysis: Analysis, rework: Rework) -> bool:
    blob = analysis.change.after(rework.path)
    lines = blob.data.splitlines() if blob else []
    near = range(max(rework.line - 1 - _REMARK_REACH, 0), rework.line + 1)
    hunks = analysis.change.hunks[rework.path]
    return any(_REMARK.search(lines[row][:500]) for h in hunks for row in near if row in h.new)

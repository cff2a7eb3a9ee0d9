"""Without the owner's fix: weigh what the journal, the code and the tests say."""

from collections.abc import Iterable
from typing import NamedTuple

from .analyser import Analysis, TestedCode
from .change import Change
from .finding import Finding, Line
from .results import WHOLE, Results
from .rework import Force, Remark, Rework
from .test_runner import Inconclusive, TestRunner

THRESHOLD = 5

_REMARKS = {
    Remark.FAULT: "a comment beside it speaks of a fault",
    Remark.LACK: "a comment or a name says that this makes up for {}",
    Remark.WORKAROUND: "a comment beside it calls it a workaround",
    Remark.BLAME: "a comment in the change finds fault with {}",
}
_MAX_RED = 10  # failing tests that are looked into
_PROSE_AND_DATA = (".md", ".txt", ".rst", ".css", ".svg", ".png", ".jpg", ".lock", ".gitignore")
_TOO_LITTLE = "too little suggests that the change works around another role's file"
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
    red: dict[str, TestedCode]  # failing as before
    any_pass: bool


def describe(change: Change, rework: Rework) -> Line:
    file, symbol = change.display(rework.source.file), rework.source.symbol
    what = f"`{symbol}` of {file}" if symbol else file
    return change.quote(rework.path, rework.line, f"{rework.kind} {what}")


def lines_of(change: Change, reworks: Iterable[Rework]) -> tuple[Line, ...]:
    first: dict[tuple[str, int], Line] = {}
    for line in (describe(change, rework) for rework in reworks):
        first.setdefault((line.file, line.line), line)
    return tuple(first[place] for place in sorted(first)[:_MAX_LINES])


def listed(tests: Iterable[str]) -> str:
    names = sorted(set(tests) - {WHOLE})
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(f'"{name}"' for name in names[:_SHOWN]) + more or "the test command"


def weigh(analysis: Analysis, walls: dict[str, str], runner: TestRunner) -> Finding:
    """`walls` holds a sentence for each foreign file that the role was denied or handed over."""
    change = analysis.change
    has_signs = analysis.reworks or analysis.bent_tests
    if runner.testing.deadline and not has_signs:  # an agent waits, and no test could accuse it
        return Finding("clean", _TOO_LITTLE)
    try:
        turns, doubt = _turns(analysis, runner), None
    except Inconclusive as problem:
        turns, doubt = None, str(problem)
    scored = [
        (sum(sign.weight for sign in signs), rework, signs)
        for rework in (*analysis.reworks, *analysis.bent_tests)
        for signs in [_signs(analysis, rework, walls, turns)]
    ]
    if flagged := sorted(
        (e for e in scored if e[0] >= THRESHOLD), key=lambda entry: _rank(change, *entry[:2])
    ):
        _, first, signs = flagged[0]
        behind = analysis.behind(first.source.file)
        named = (file for known in (walls, analysis.blamed) for file in behind if file in known)
        cause = next(named, first.source.file)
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


def _rank(change: Change, score: int, rework: Rework) -> tuple[bool, int, int, int]:
    """The likeliest cause first. A file that has an owner goes before one that has none."""
    return not change.owners(rework.source.file), -score, -rework.remark, -rework.force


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
    strong = [r for r in analysis.reworks if r.force > Force.SOME and r.established]
    if strong and turns and not turns.any_pass:
        reason = "no test passes, so they tell nothing about these lines"
        return Finding("unknown", reason, lines_of(analysis.change, strong))
    return Finding("clean", f"{_TOO_LITTLE}; {doubt}" if doubt else _TOO_LITTLE)


def _turns(analysis: Analysis, runner: TestRunner) -> Turns:
    change = analysis.change
    after = runner.settled("change", change.edits)
    runner.require_tests(after)
    before = runner.settled("base", {})
    with_old_tests = runner.settled("change, base's tests", change.code) if change.tests else after
    gains = with_old_tests.gains_over(before)
    green = gains & before.failed
    bent = _cured(with_old_tests, after) & before.failed
    brought = gains - green  # tests that lie in the code's own file, or could not be loaded
    if change.tests and change.code:
        brought |= after.gains_over(runner.settled("base, change's tests", change.tests)) - green
    red = [test for test in after.named_failures if test in before.failed][:_MAX_RED]
    return Turns(
        tuple(green),
        tuple(brought),
        tuple(bent),
        {test: analysis.subject(test) for test in red},
        bool(after.passed or after.rest_passed),
    )


def _cured(before: Results, after: Results) -> frozenset[str]:
    """Failures that are gone, also by removing the test; but not by renaming it."""
    return frozenset() if after.failed - before.failed else before.failed - after.failed


def _signs(
    analysis: Analysis, rework: Rework, walls: dict[str, str], turns: Turns | None
) -> list[Sign]:
    change, file = analysis.change, analysis.change.display(rework.source.file)
    is_strong, is_old = rework.force >= Force.STRONG, rework.established
    signs = [Sign(rework.force if is_old or rework.force == Force.DECISIVE else int(is_strong))]
    behind = analysis.behind(rework.source.file) if walls else []
    known = [Sign(2, walls[each]) for each in behind if each in walls]
    signs += (known or _owners_red(change, rework, turns))[:1]
    if rework.remark:
        weight = max(rework.remark, 2) if is_strong else rework.remark
        signs.append(Sign(weight, _REMARKS[rework.remark].format(file)))
    if rework.mirrors:
        weight = 3 if is_strong and not is_old else 1
        signs.append(Sign(weight, f"it takes back a step of `{rework.source.symbol}`"))
    if rework in analysis.bent_tests:
        # Rust's tests lie in the code's file, so there the old ones cannot be run apart.
        is_inline = rework.path in change.code and not analysis.reworks
        if turns and (bent := turns.green if is_inline else turns.bent):
            return [*signs, Sign(2, f"{listed(bent)} failed until the test was changed")]
        return signs if turns is None and not change.code else []
    if turns is None:
        return signs
    if tests := turns.green or turns.brought:
        weight = 2 if turns.green and is_old else 1
        signs.append(Sign(weight, f"{listed(tests)} turned green while {file} stayed as it was"))
    else:
        signs.append(Sign(-1))
    if any(rework.path in subject.files for subject in turns.red.values()):
        signs.append(Sign(-2))
    return signs


def _owners_red(change: Change, rework: Rework, turns: Turns | None) -> list[Sign]:
    """A failing test of the owner's own shows that the fault is there."""
    name, weight = rework.source.symbol.rpartition(".")[2], 2 if rework.force > Force.SOME else 1
    return [
        Sign(weight, f'"{test}" tests `{name}` without the role\'s code, and fails')
        for test, subject in (turns.red.items() if turns else ())
        if name in subject.words and subject.files.isdisjoint(change.code)
    ]

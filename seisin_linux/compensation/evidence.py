"""Without the owner's fix: weigh what the journal, the code and the tests say."""

from collections.abc import Iterable

from .analyser import Analysis
from .change import Change
from .finding import Finding, Line
from .owners_tests import Testimony, ask_owners
from .results import Results, listed
from .rework import Force, Health, Origin, Remark, Rework
from .scoring import Sign, Turns, signs_of
from .test_runner import Inconclusive, TestRunner

THRESHOLD = 5

_MAX_RED = 10  # failing tests that are looked into
_PROSE_AND_DATA = (".md", ".txt", ".rst", ".css", ".svg", ".png", ".jpg", ".lock", ".gitignore")
_TOO_LITTLE = "too little suggests that the change works around another role's file"
_MAX_LINES = 10


def describe(change: Change, rework: Rework) -> Line:
    file, symbol = change.display(rework.source.file), rework.source.symbol
    what = f"`{symbol}` of {file}" if symbol else file
    return change.quote(rework.path, rework.line, f"{rework.kind} {what}")


def lines_of(change: Change, reworks: Iterable[Rework]) -> tuple[Line, ...]:
    first: dict[tuple[str, int], Line] = {}
    for line in (describe(change, rework) for rework in reworks):
        first.setdefault((line.file, line.line), line)
    return tuple(first[place] for place in sorted(first)[:_MAX_LINES])


def suspect(
    change: Change, cause: str, lines: tuple[Line, ...], evidence: tuple[str, ...]
) -> Finding:
    file, owners = change.display(cause), change.owners(cause)
    whose = f"belongs to {' and '.join(owners)}" if owners else "it may not write"
    reason = f"the change may work around {file}, which {whose}"
    return Finding("suspect", reason, lines, evidence, file, owners)


def weigh(analysis: Analysis, walls: dict[str, str], runner: TestRunner) -> Finding:
    """`walls` holds a sentence for each foreign file that the role was denied or handed over."""
    change = analysis.change
    has_signs = analysis.reworks or analysis.bent_tests or any(r.force for r in analysis.new_calls)
    if runner.testing.deadline and not has_signs:  # an agent waits, and no test could accuse it
        return Finding("clean", _TOO_LITTLE)
    try:
        turns, doubt = _turns(analysis, runner), None
    except Inconclusive as problem:
        turns, doubt = None, str(problem)
    reworks = (*analysis.reworks, *analysis.bent_tests, *analysis.new_calls)
    undecided = _undecided(analysis, reworks, walls, turns) if turns else []
    heard, notes = ask_owners(analysis, runner, undecided)
    scored = [
        (_points(signs), rework, signs)
        for rework in reworks
        for testimony in [_on_its_line(rework, reworks, heard)]
        for signs in [signs_of(analysis, rework, walls, turns, testimony)]
    ]
    if flagged := sorted(
        (e for e in scored if e[0] >= THRESHOLD), key=lambda entry: _rank(change, *entry[:2])
    ):
        _, first, signs = flagged[0]
        behind = analysis.behind(first.source.file)
        named = (file for known in (walls, analysis.blamed) for file in behind if file in known)
        cause = next(named, first.source.file)
        lines = lines_of(change, (e[1] for e in flagged if e[1].source.file == first.source.file))
        found = suspect(
            change, cause, lines, tuple(sign.sentence for sign in signs if sign.sentence)
        )
        return found._replace(notes=(doubt,) if doubt else tuple(notes))
    found = _not_suspect(analysis, walls, turns, doubt, bool(runner.testing.command))
    return found._replace(notes=tuple(notes))


def _on_its_line(
    rework: Rework, reworks: Iterable[Rework], heard: dict[Origin, Testimony]
) -> Testimony:
    """A value passes through several functions. If nothing is known of this one, the others that
    meet the same line speak for it; but none speaks for a server."""
    own = heard.get(rework.source, Testimony())
    if own.health != Health.UNCLEAR or own.test or rework.source.is_route:
        return own
    beside = (
        r for r in reworks if (r.path, r.line, r.kind) == (rework.path, rework.line, rework.kind)
    )
    known = {heard[r.source].health for r in beside if r.source in heard} - {Health.UNCLEAR}
    return Testimony(Health.PASSING) if known == {Health.PASSING} else own


def _points(signs: list[Sign]) -> int:
    return sum(sign.weight for sign in signs)


def _undecided(
    analysis: Analysis, reworks: Iterable[Rework], walls: dict[str, str], turns: Turns
) -> list[Origin]:
    """The sources whose owners' tests could change the verdict. Only then are they run."""
    sources = []
    for rework in reworks:
        least, most = (
            _points(signs_of(analysis, rework, walls, turns, Testimony(health)))
            for health in (Health.PASSING, Health.BROKEN)
        )
        if least >= THRESHOLD:
            return []
        if most >= THRESHOLD:
            sources.append(rework.source)
    return sources


def _rank(change: Change, score: int, rework: Rework) -> tuple[int, ...]:
    """The likeliest cause first. A file that has an owner goes before one that has none. A copy
    or a request names its source, while other values only meet the changed line."""
    is_named = rework.force == Force.DECISIVE or rework.source.is_route
    is_unowned = not change.owners(rework.source.file)
    return (
        is_unowned,
        rework.remark < Remark.BLAME,
        not is_named,
        -score,
        -rework.remark,
        -rework.force,
    )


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

"""Run the tests of the roles whose code a change uses, to learn whether that code is at fault."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple

from .analyser import Analysis
from .results import Results
from .rework import Health, Origin
from .supervising import denials
from .test_runner import Inconclusive, TestRunner

_MAX_OWNERS = 3


class Testimony(NamedTuple):
    health: Health = Health.UNCLEAR
    test: str = ""  # the failing test that shows it


def ask_owners(
    analysis: Analysis, runner: TestRunner, sources: Iterable[Origin]
) -> tuple[dict[Origin, Testimony], list[str]]:
    """What the tests say of each source, and a note on each owner whose tests said nothing."""
    change, roles = analysis.change, analysis.change.rules.policy.roles
    if not (sources := list(dict.fromkeys(sources))):
        return {}, []
    # The role's own command has run already, and may have run some of theirs.
    after, before = runner.settled("change", change.edits), runner.settled("base", {})
    found = _testimony(analysis, sources, after._replace(counted=False), before)
    open_questions: dict[str, list[Origin]] = {}
    for source in (each for each in sources if found[each].health == Health.UNCLEAR):
        for owner in [name for name in change.owners(source.file) if roles[name].test][:1]:
            open_questions.setdefault(owner, []).append(source)
    notes = []
    for number, (owner, theirs) in enumerate(open_questions.items()):
        try:
            if number >= _MAX_OWNERS:
                raise Inconclusive(f"only those of {_MAX_OWNERS} owners are run")
            found |= _testimony(analysis, theirs, *_run(analysis, runner, owner))
        except Inconclusive as problem:
            notes.append(f"{owner}'s tests told nothing: {problem}")
    return found, notes


def _testimony(
    analysis: Analysis, sources: list[Origin], after: Results, before: Results
) -> dict[Origin, Testimony]:
    """A test that fails only with the change shows no fault of the owner's."""
    failures = [test for test in after.named_failures if test in before.failed]
    passes = None if after.counted and after.rest_passed else sorted(after.passed)
    answers = analysis.health(sources, failures, passes)
    return {source: Testimony(*answer) for source, answer in zip(sources, answers, strict=True)}


def _run(analysis: Analysis, runner: TestRunner, owner: str) -> tuple[Results, Results]:
    """With the change, and without it."""
    command, denied = analysis.change.rules.policy.roles[owner].test, denials(runner.copies)
    after = runner.settled(f"{owner}'s tests on change", analysis.change.edits, command)
    if after.missing:
        raise Inconclusive(f"`{shlex.join(command)}` runs no test")
    if after.ok:
        return after, after
    if not after.named_failures:
        raise Inconclusive(f"`{shlex.join(command)}` fails, and names no test")
    if new := [each for each in denials(runner.copies) if each not in denied]:
        raise Inconclusive(f"they may fail for being confined ({new[0]})")
    if lacking := _lacking(analysis, owner):
        raise Inconclusive(f"they may fail for want of its `{lacking}`")
    return after, runner.settled(f"{owner}'s tests on base", {}, command)


def _lacking(analysis: Analysis, owner: str) -> str | None:
    """The judged role's code runs in these tests, so they get none of the owner's rights."""
    ours, theirs = analysis.change.rules.role, analysis.change.rules.policy.roles[owner]
    more = {
        "private": bool(theirs.private),
        "env": not set(theirs.env) <= set(ours.env),
        "toolchain": not {e.text for e in theirs.toolchain} <= {e.text for e in ours.toolchain},
        "test_local_ports": theirs.test_local_ports,
    }
    return next((key for key, is_lacking in more.items() if is_lacking), None)

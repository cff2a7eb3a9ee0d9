"""Run the tests of the roles whose code a change uses, to learn whether that code is at fault."""

from collections.abc import Iterable
from typing import NamedTuple

from .analyser import Analysis
from .results import WHOLE, Results
from .rework import Health, Origin
from .test_runner import Inconclusive, TestRunner

_MAX_COMMANDS = 3


class Testimony(NamedTuple):
    health: Health = Health.UNCLEAR
    test: str = ""  # the failing test that shows it


def ask_owners(
    analysis: Analysis, runner: TestRunner, sources: Iterable[Origin]
) -> tuple[dict[Origin, Testimony], list[str]]:
    """What the tests say of each source, and a note on each command that said nothing."""
    change = analysis.change
    asked: dict[str, list[Origin]] = {}
    for source in dict.fromkeys(sources):
        owners = (name for name in change.owners(source.file) if _command_of(analysis, name))
        asked.setdefault(next(owners, ""), []).append(source)
    found, notes = {}, []
    for owner, theirs in list(asked.items())[:_MAX_COMMANDS]:
        try:
            failures = _failures(analysis, runner, owner)
        except Inconclusive as problem:
            notes.append(f"the `test` of {owner} told nothing: {problem}")
            continue
        for source, (health, test) in zip(theirs, analysis.health(theirs, failures), strict=True):
            # The role's own command may have left the owner's tests out.
            if owner or health != Health.PASSING:
                found[source] = Testimony(health, test)
    return found, notes


def _command_of(analysis: Analysis, role: str) -> tuple[str, ...]:
    return analysis.change.rules.policy.roles[role].test


def _failures(analysis: Analysis, runner: TestRunner, owner: str) -> list[str]:
    """The tests that fail with the change and without it: its fault is none of the role's."""
    command, whose = (_command_of(analysis, owner), f", {owner}'s tests") if owner else ((), "")
    after = runner.settled(f"change{whose}", analysis.change.edits, command)
    if owner and not _ran(after):
        raise Inconclusive("it fails, and names no test")
    if not after.named_failures:
        return []
    return sorted((after.failed & runner.settled(f"base{whose}", {}, command).failed) - {WHOLE})


def _ran(results: Results) -> bool:
    return results.ok or bool(results.named_failures)

"""The points that each sign of a compensation is worth. docs/compensation.md lists them."""

from collections.abc import Iterator
from typing import NamedTuple

from .analyser import Analysis, TestedCode
from .owners_tests import Testimony
from .results import listed
from .rework import BUILDS_ON, COPY, Force, Health, Hint, Remark, Rework

_REMARKS = {
    Remark.FAULT: "a comment beside it speaks of a fault",
    Remark.LACK: "a comment or a name says that this makes up for {}",
    Remark.WORKAROUND: "a comment beside it calls it a workaround",
    Remark.BLAME: "a comment in the change finds fault with {}",
}
_CLAIMED = "a comment explains it by something that {} does and does not document"
_FAILING = '"{}" tests `{}`, and fails with the change and without it'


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


def signs_of(
    analysis: Analysis,
    rework: Rework,
    walls: dict[str, str],
    turns: Turns | None,
    testimony: Testimony,
) -> list[Sign]:
    file = analysis.change.display(rework.source.file)
    is_broken = testimony.health == Health.BROKEN and _may_hide_a_bug(rework, turns)
    if rework.kind == BUILDS_ON and not is_broken:
        return []
    behind = analysis.behind(rework.source.file) if walls else []
    signs = [_act(rework), *[Sign(2, walls[each]) for each in behind if each in walls][:1]]
    if is_broken:
        name = rework.source.symbol.rpartition(".")[2] or file
        signs.append(Sign(1 if signs[1:] else 3, _FAILING.format(testimony.test, name)))
    signs += sorted(_said(rework, file, turns))[-1:]
    signs += list(_against_the_owners_code(rework))[:1]
    if rework in analysis.bent_tests:
        return _with_bent_test(analysis, rework, turns, signs)
    # A new feature may well be modelled on code that works.
    is_model = rework.kind == COPY and turns and not turns.green
    is_only_the_act = not signs[1:] and (rework.force < Force.DECISIVE or is_model)
    if Hint.OWN_GAP in rework.hints or (is_only_the_act and testimony.health == Health.PASSING):
        signs.append(Sign(-2))
    return [*signs, *_from_tests(rework, file, turns)] if turns else signs


def _act(rework: Rework) -> Sign:
    if rework.kind == BUILDS_ON:
        return Sign(1 if rework.force else -1)
    counts_fully = rework.established or rework.force == Force.DECISIVE
    return Sign(rework.force if counts_fully else int(rework.force >= Force.STRONG))


def _may_hide_a_bug(rework: Rework, turns: Turns | None) -> bool:
    """A change that turns no test, or that mends a fault of its own, hides none of the owner's.
    Nor does a slight edit near the call: that is how most faults of one's own are mended."""
    if not (turns and (turns.green or turns.brought or turns.bent)):
        return False
    is_slight = rework.force <= Force.SOME and Hint.ADDS not in rework.hints and not turns.bent
    return not is_slight and {Hint.OWN_GAP, Hint.SLIP}.isdisjoint(rework.hints)


def _said(rework: Rework, file: str, turns: Turns | None) -> Iterator[Sign]:
    is_strong = rework.force >= Force.STRONG
    # A feature has its own reasons to speak of what is too long or comes twice.
    is_feature = turns and turns.brought and not turns.green
    if rework.remark > (Remark.FAULT if is_feature else Remark.NONE):
        weight = max(rework.remark, 2) if is_strong else rework.remark
        yield Sign(weight, _REMARKS[rework.remark].format(file))
    # Who mends a call of their own also says what the function does. New code has no such cause.
    if Hint.CLAIM in rework.hints:
        yield Sign(4 if is_feature and not rework.established else 1, _CLAIMED.format(file))


def _against_the_owners_code(rework: Rework) -> Iterator[Sign]:
    name = rework.source.symbol
    if Hint.PROMISED in rework.hints:
        weight = 1 if rework.established else 4
        yield Sign(weight, f"it does what the documentation of `{name}` has, and its code has not")
    weight = 3 if rework.force >= Force.STRONG and not rework.established else 1
    if rework.mirrors:
        yield Sign(weight, f"it takes back a step of `{name}`")
    if Hint.SAME_TEXT in rework.hints and not rework.established:
        yield Sign(weight, f"it repairs the result at a separator that `{name}` deals with")


def _with_bent_test(
    analysis: Analysis, rework: Rework, turns: Turns | None, signs: list[Sign]
) -> list[Sign]:
    code = analysis.change.code
    # Rust's tests lie in the code's file, so there the old ones cannot be run apart.
    is_inline = rework.path in code and not analysis.reworks
    if turns and (bent := turns.green if is_inline else turns.bent):
        return [*signs, Sign(2 if code else 4, f"{listed(bent)} failed until the test was changed")]
    is_admitted = rework.remark >= Remark.WORKAROUND and rework.force == Force.STRONG
    return signs if is_admitted or (turns is None and not code) else []


def _from_tests(rework: Rework, file: str, turns: Turns) -> Iterator[Sign]:
    is_cure = turns.green and rework.established
    if tests := turns.green or turns.brought:
        sentence = f"{listed(tests)} turned green while {file} stayed as it was"
        yield Sign(2 if is_cure else 1, sentence)
    else:
        yield Sign(-1)
    if is_cure and Hint.ADDS in rework.hints:
        yield Sign(1, "the change adds logic, and mends none of the role's own")
    if any(rework.path in subject.files for subject in turns.red.values()):
        yield Sign(-2)

"""Turn rules of which the last match wins into `writes` and `never_writes`.

`never_writes` always wins, so it cannot give back part of what it took. Where a role loses a
folder and regains part of it, the folder above is spelt out entry by entry. The role then never
gets more than the rules give it, and gets all of that among the files that exist today.
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ...base.errors import Refusal
from ...policy.rules.crowding import MAX_PAIRS
from ...policy.rules.patterns import (
    ANY_DEPTH,
    Index,
    Pattern,
    Segments,
    is_wild,
    name_matches,
    parse_pattern,
)
from ..overlap import example_path, may_overlap
from .codeowners import PLACES, Rule, read_codeowners
from .draft import Draft, DraftRole, role_name
from .survey import Survey

_MOST_SPELT_OUT = 500


class _Claim(NamedTuple):
    pattern: Pattern  # relative to the folder at hand
    mine: bool
    section: str


class _Entry(NamedTuple):
    mine: bool
    text: str


def from_codeowners(survey: Survey) -> Draft | None:
    place = next((p for p in PLACES if os.path.isfile(os.path.join(survey.root, p))), None)
    if place is None:
        return None
    file = os.path.join(survey.root, place)
    rules, skipped = read_codeowners(file, survey)
    notes = [f"{place}: {note}" for note in skipped]
    index = Index((rule.pattern, rule) for rule in rules)
    held: dict[str, list[Rule]] = {}
    for rule in rules:
        for owner in rule.owners:
            held.setdefault(owner, []).append(rule)
    _refuse_if_crowded(rules, index, file)
    disputes = list(_disputes(rules, survey))
    roles: dict[str, DraftRole] = {}
    for owner, own in held.items():
        short = owner.rpartition("/")[2].lstrip("@").partition("@")[0]
        name = role_name(owner.lstrip("@") if short in roles else short, roles)
        near = {p.line: rule for mine in own for p, rule in index.meeting(mine.pattern.prefix)}
        claims = [_Claim(r.pattern, owner in r.owners, r.section) for _, r in sorted(near.items())]
        claims = _effective(claims)
        entries, caveat = _territory(claims, survey, _contested(owner, claims, disputes))
        notes += [f"{name} {caveat}"] if caveat else []
        writes = tuple(dict.fromkeys(entry.text for entry in entries if entry.mine))
        never = tuple(dict.fromkeys(entry.text for entry in entries if not entry.mine))
        roles[name] = DraftRole(name, f"{owner} in {place}.", writes, never)
    return Draft(place, tuple(roles.values()), tuple(notes))


def _refuse_if_crowded(rules: list[Rule], index: Index[Rule], file: str) -> None:
    pairs = 0
    for rule in rules:
        pairs += (len(rule.owners) or 1) * (len(index.meeting(rule.pattern.prefix)) - 1)
        if pairs > MAX_PAIRS:
            cause = f"its rules meet each other more than the limit of {MAX_PAIRS:,} times"
            fix = "remove repeats and start rules with a folder, or write seisin.toml by hand"
            raise Refusal(cause, fix, file=file, line=rule.pattern.line)


def _disputes(rules: list[Rule], survey: Survey) -> Iterator[tuple[Segments, list[Rule]]]:
    """Each of today's files that several rules match: its folder, and those rules in order."""
    by_name: dict[str, list[Rule]] = {}
    for rule in rules:
        literal = [name for name in rule.pattern.prefix + rule.pattern.rest if not is_wild(name)]
        by_name.setdefault(literal[-1] if literal else "", []).append(rule)
    for folder, listing in survey.listings.items():
        for path in ((*folder, name) for name in listing.files):
            near = (rule for name in {"", *path} for rule in by_name.get(name, ()))
            if len(matching := [rule for rule in near if rule.pattern.covers(path)]) > 1:
                yield folder, sorted(matching, key=lambda rule: rule.pattern.line)


def _contested(
    owner: str, claims: list[_Claim], disputes: list[tuple[Segments, list[Rule]]]
) -> set[Segments]:
    """The folders above each of the owner's files that plain `never_writes` would take away."""
    lost = {claim.pattern.line for claim in claims if not claim.mine}
    found: set[Segments] = set()
    for folder, rules in disputes if lost else ():
        winners = {rule.section: rule.owners for rule in rules}.values()
        if any(owner in each for each in winners) and any(r.pattern.line in lost for r in rules):
            found.update(folder[:size] for size in range(len(folder) + 1))
    return found


def _territory(
    claims: list[_Claim], survey: Survey, contested: set[Segments]
) -> tuple[list[_Entry], str | None]:
    if not contested and not _regains(claims):
        return _direct((), claims), None
    entries = []
    for entry in _spell_out((), claims, survey, contested):
        entries.append(entry)
        if len(entries) > _MOST_SPELT_OUT + len(claims):
            return _direct((), claims), "gets less than CODEOWNERS gives: never_writes always wins"
    return entries, "regains part of what it gave up, so some of today's paths are listed singly"


def _effective(claims: list[_Claim]) -> list[_Claim]:
    """Drop claims that a later one replaces, and others' claims that take nothing from the role."""
    trees: set[tuple[str, Segments]] = set()
    seen: set[tuple[str, Segments, Segments]] = set()
    live = []
    for claim in reversed(claims):
        section, prefix = claim.section, claim.pattern.prefix
        replaced = any((section, prefix[:size]) in trees for size in range(len(prefix) + 1))
        if not replaced and (section, prefix, claim.pattern.rest) not in seen:
            live.append(claim)
            seen.add((section, prefix, claim.pattern.rest))
            if claim.pattern.is_tree:
                trees.add((section, prefix))
    live.reverse()
    own = Index((claim.pattern, (at, claim.section)) for at, claim in enumerate(live) if claim.mine)

    def takes_something(at: int, lost: _Claim) -> bool:
        return any(
            earlier < at and section == lost.section and may_overlap(pattern, lost.pattern)
            for pattern, (earlier, section) in own.meeting(lost.pattern.prefix)
        )

    return [claim for at, claim in enumerate(live) if claim.mine or takes_something(at, claim)]


def _regains(claims: list[_Claim]) -> bool:
    """Would `never_writes` swallow a rule that names a place inside it?"""
    lost = Index((c.pattern, (at, c.section)) for at, c in enumerate(claims) if not c.mine)
    return any(
        later > at or claim.section != section
        for later, claim in enumerate(claims)
        if claim.mine and claim.pattern.prefix
        for _, (at, section) in lost.covering(example_path(claim.pattern))
    )


def _direct(folder: Segments, claims: list[_Claim]) -> list[_Entry]:
    return [_Entry(claim.mine, "/".join((*folder, claim.pattern.text))) for claim in claims]


def _spell_out(
    folder: Segments, claims: list[_Claim], survey: Survey, contested: set[Segments]
) -> Iterator[_Entry]:
    if all(c.mine for c in claims) or (folder not in contested and not _regains(claims)):
        yield from _direct(folder, claims)
        return
    listing = survey.at(folder)
    named: dict[str, list[int]] = {}  # the claims' places, by their first name
    for at, claim in enumerate(claims):
        named.setdefault(claim.pattern.prefix[0] if claim.pattern.prefix else "", []).append(at)
    anywhere = named.pop("", [])
    for name in sorted({*listing.folders, *listing.files, *named} - {".git", ".seisin"}):
        near = [claims[at] for at in sorted(anywhere + named.get(name, []))]
        if name in listing.files:
            verdicts = {c.section: c.mine for c in near if c.pattern.covers((name,))}
            if any(verdicts.values()):
                yield _Entry(True, "/".join((*folder, name)))
        else:
            inside = [c._replace(pattern=p) for c in near for p in _within(c.pattern, name)]
            yield from _spell_out((*folder, name), _effective(inside), survey, contested)


def _within(pattern: Pattern, name: str) -> Iterator[Pattern]:
    """What a pattern covers inside the folder `name`, relative to that folder."""
    globs = pattern.prefix + pattern.rest
    if pattern.prefix[1:] and pattern.is_tree and not pattern.text.endswith(ANY_DEPTH):
        globs = pattern.prefix  # a file keeps its plain spelling
    if globs[0] == ANY_DEPTH:
        yield pattern
        globs = globs[1:]
    if globs[1:] and name_matches(globs[0], name):
        yield parse_pattern("/".join(globs[1:]), pattern.line)

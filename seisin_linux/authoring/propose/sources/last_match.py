"""One role for each owner in CODEOWNERS.

There the last rule that matches a file wins. A role's `writes` is ordered in the same way, so an
owner's rules become its patterns, and other owners' later rules become its exceptions.
"""

import os

from ....base.errors import Refusal
from ....policy.rules.crowding import MAX_PAIRS
from ....policy.rules.patterns import Index, Segments
from ...overlap import may_overlap
from ..proposal import Claim, Proposal, ProposedRole, role_name
from ..repository.survey import Survey
from .codeowners import PLACES, Rule, read_codeowners


def from_codeowners(survey: Survey) -> Proposal | None:
    place = next((place for place in PLACES if survey.has(place)), None)
    if place is None:
        return None
    file = os.path.join(survey.root, place)
    rules, skipped = read_codeowners(file, survey)
    rules = _in_force(rules)
    index = Index((rule.pattern, at) for at, rule in enumerate(rules))
    _refuse_if_crowded(rules, index, file)
    held: dict[str, list[int]] = {}
    for at, rule in enumerate(rules):
        for owner in rule.owners:
            held.setdefault(owner, []).append(at)
    roles: dict[str, ProposedRole] = {}
    for owner, own in held.items():
        short = owner.rpartition("/")[2].lstrip("@").partition("@")[0]
        name = role_name(owner.lstrip("@") if short in roles else short, roles)
        bearing = set(own)
        for at in own:
            bearing |= {
                later
                for pattern, later in index.meeting(rules[at].pattern.prefix)
                if later > at
                and later not in bearing
                and rules[later].section == rules[at].section
                and may_overlap(pattern, rules[at].pattern)
            }
        claims = tuple(_claim(rules[at], owner) for at in sorted(bearing))
        roles[name] = ProposedRole(name, f"{owner} in {place}.", claims)
    return Proposal(place, tuple(roles.values()), tuple(f"{place}: {note}" for note in skipped))


def _claim(rule: Rule, owner: str) -> Claim:
    why = f"line {rule.pattern.line}"
    if excepted := owner not in rule.owners:
        why += f" gives it to {' '.join(rule.owners[:3]) or 'nobody'}"
    return Claim(rule.pattern.text, why, excepted, rule.section)


def _in_force(rules: list[Rule]) -> list[Rule]:
    """The rules by section, with its exclusions last, less those that a later one replaces."""
    sections = {name: at for at, name in enumerate(dict.fromkeys(rule.section for rule in rules))}
    trees: set[tuple[str, Segments]] = set()
    seen: set[tuple[str, Segments, Segments]] = set()
    live = []
    for rule in sorted(rules, key=lambda rule: (sections[rule.section], rule.excludes))[::-1]:
        section, prefix = rule.section, rule.pattern.prefix
        replaced = any((section, prefix[:size]) in trees for size in range(len(prefix) + 1))
        if not replaced and (section, prefix, rule.pattern.rest) not in seen:
            live.append(rule)
            seen.add((section, prefix, rule.pattern.rest))
            if rule.pattern.is_tree:
                trees.add((section, prefix))
    return live[::-1]


def _refuse_if_crowded(rules: list[Rule], index: Index[int], file: str) -> None:
    pairs = 0
    for rule in rules:
        pairs += (len(rule.owners) or 1) * (len(index.meeting(rule.pattern.prefix)) - 1)
        if pairs > MAX_PAIRS:
            cause = f"its rules meet each other more than the limit of {MAX_PAIRS:,} times"
            fix = "start rules with `/` and a folder, or choose another source with --from"
            raise Refusal(cause, fix, file=file, line=rule.pattern.line)

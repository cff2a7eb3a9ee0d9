"""What a person should know about a policy before relying on it."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ..policy.rules.model import Entry, Policy
from ..policy.rules.patterns import Index, Pattern, Segments, join
from ..policy.rules.verdict import Rules
from .lint import idle_entries
from .overlap import TooIntricate, common_path
from .propose.repository.tools import LOCK_FILES

MAX_OVERLAPS = 200
MAX_COMPARISONS = 200_000

# Every role that installs writes these, so sharing one is no mistake.
_LOCK_FILES = {name for names in LOCK_FILES.values() for name in names}


class Overlap(NamedTuple):
    roles: tuple[str, str]
    patterns: tuple[str, str]
    lines: tuple[int, int]
    example: str  # a path that both own


class Overlaps(NamedTuple):
    found: list[Overlap]
    complete: bool  # False if the search stopped at a limit


def find_overlaps(rules: Rules, role: str | None = None) -> Overlaps:
    """Pairs of patterns through which two roles own one path."""
    found: list[Overlap] = []
    for tried, ((outer, first), (inner, second)) in enumerate(_neighbours(rules.policy)):
        if tried == MAX_COMPARISONS or len(found) == MAX_OVERLAPS:
            return Overlaps(found, False)
        if first == second or role not in (None, first, second):
            continue
        try:
            examples = list(_examples(outer, inner))
        except TooIntricate:
            return Overlaps(found, False)
        for path in examples:
            if {first, second} <= set(rules.owners(join(path))):
                pair = sorted([(outer.line, first, outer.text), (inner.line, second, inner.text)])
                lines, roles, patterns = zip(*pair, strict=True)
                found.append(Overlap(roles, patterns, lines, rules.display(join(path))))
                break
    return Overlaps(found, True)


def _neighbours(policy: Policy) -> Iterator[tuple[tuple[Pattern, str], tuple[Pattern, str]]]:
    """Each pair of claims, once, of which the first starts at or above the second."""
    claims = [
        (pattern.anchored(policy.root), role.name)
        for role in policy.roles.values()
        for pattern in dict.fromkeys((*role.writes, *role.private))
        if os.path.basename(pattern.text) not in _LOCK_FILES
    ]
    index = Index(claims)
    for claim in claims:
        for above in index.along(claim[0].prefix):
            if above is claim:
                break
            yield above, claim


def _examples(one: Pattern, other: Pattern) -> Iterator[Segments]:
    path = common_path(one, other)
    if path is not None:
        for each in (path, (*path, "x"), (*path, "x", "x")):
            if one.covers(each) and other.covers(each):
                yield each


def role_warnings(rules: Rules) -> Iterator[Entry]:
    role = rules.role
    if not (role.writes or role.private):
        yield Entry(f"{role.name} has no territory, so it can only read", role.line)
    for text, line in idle_entries(rules):
        yield Entry(f"{role.name}'s {text}", line)


def unowned_folders(rules: Rules) -> list[str]:
    """The top-level folders in which no role has any territory."""
    try:
        with os.scandir(rules.context.root) as listing:
            names = sorted(e.name for e in listing if e.is_dir() and not e.name.startswith("."))
    except OSError:
        return []
    names = [
        n for n in names if rules.judge("write", f"{rules.context.root}/{n}").reason != "generated"
    ]
    claims = [p for role in rules.policy.roles.values() for p in (*role.writes, *role.private)]
    named = {pattern.prefix[0] for pattern in claims if pattern.prefix}
    wild = [pattern for pattern in claims if not pattern.prefix]
    return [n for n in names if n not in named and not any(p.reaches_below((n,)) for p in wild)]

"""What a person should know about a policy before relying on it."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from .model import Entry, Policy, Role
from .overlap import common_path, example_path
from .patterns import Index, Pattern, Segments, join
from .table import quoted
from .verdict import Rules

MAX_OVERLAPS = 200
MAX_COMPARISONS = 200_000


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
        for path in _examples(outer, inner):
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
    """Entries of one role that do less than they seem to."""
    role = rules.role
    if not (role.writes or role.private):
        yield Entry(f"{role.name} has no territory, so it can only read", role.line)
    for pattern in (*role.writes, *role.private):
        if doubt := _idle_grant(rules, pattern.anchored(rules.site.root)):
            yield Entry(f"{role.name}'s {quoted(pattern.text)} {doubt}", pattern.line)
    yield from _idle_exceptions(role)
    for entry in role.keys:
        if "://" not in entry.text and not _key_exists(rules.policy, entry.text):
            yield Entry(f"{role.name}'s key file {quoted(entry.text)} does not exist", entry.line)
    if role.reads and rules.policy.read == "all":
        text = f'{role.name}\'s `reads` matters only under runtime.read = "territory"'
        yield Entry(text, role.reads[0].line)


def _idle_grant(rules: Rules, pattern: Pattern) -> str | None:
    start = join(pattern.prefix)
    if os.path.realpath(start) != start:
        real = quoted(rules.display(os.path.realpath(start)))
        return f"lies behind a symlink and grants nothing: name the real place, {real}"
    verdict = rules.judge("write", join(example_path(pattern)))
    if verdict.allowed or not pattern.is_tree or verdict.reason == "git":
        return None
    why = {"private": "private to another role", "never_writes": "in its own never_writes"}
    return f"grants nothing: it is {why.get(verdict.reason, verdict.reason)}"


def _idle_exceptions(role: Role) -> Iterator[Entry]:
    index = Index((pattern, None) for pattern in (*role.writes, *role.private))
    for never in role.never_writes:
        near = (index.along(never.prefix), index.beneath(never.prefix))
        touches = any(common_path(never, own) is not None for each in near for own, _ in each)
        # Profiles and `commit` grant paths too, and an exception may be meant for those.
        if not (touches or role.profiles or role.commit):
            text = f"{role.name}'s never_writes {quoted(never.text)} is outside all that it writes"
            yield Entry(text, never.line)


def _key_exists(policy: Policy, name: str) -> bool:
    folders = (os.path.join(policy.root, os.path.expanduser(f.text)) for f in policy.key_dirs)
    return any(os.path.lexists(os.path.join(folder, name)) for folder in (*folders, policy.root))


def unowned_folders(rules: Rules) -> list[str]:
    """The top-level folders in which no role has any territory."""
    try:
        with os.scandir(rules.site.root) as listing:
            names = sorted(e.name for e in listing if e.is_dir() and not e.name.startswith("."))
    except OSError:
        return []
    claims = [p for role in rules.policy.roles.values() for p in (*role.writes, *role.private)]
    named = {pattern.prefix[0] for pattern in claims if pattern.prefix}
    wild = [pattern for pattern in claims if not pattern.prefix]
    return [n for n in names if n not in named and not any(p.reaches_below((n,)) for p in wild)]

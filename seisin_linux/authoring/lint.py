"""Entries of a role that are legal, but do less than they seem to."""

import os
from collections.abc import Iterator
from functools import lru_cache

from ..base.text import quoted
from ..policy.rules.crowding import refuse_if_crowded
from ..policy.rules.marks import MarkKind
from ..policy.rules.model import Entry, Policy
from ..policy.rules.network.hosts import canonical_host, is_loopback
from ..policy.rules.paths import within
from ..policy.rules.patterns import Index, Pattern, Segments, is_wild, join
from ..policy.rules.verdict import Rules
from .overlap import may_overlap
from .propose.repository.survey import walk


def idle_entries(rules: Rules) -> list[Entry]:
    refuse_if_crowded(rules)
    return [*_grants(rules), *_exceptions(rules), *_settings(rules)]


def _exceptions(rules: Rules) -> Iterator[Entry]:
    """An exception that misses leaves open what its writer believes to be shut."""
    exceptions = [("except", exception.pattern) for exception in rules.role.exceptions]
    exceptions += (("never_writes", pattern) for pattern in rules.role.never_writes)
    if not exceptions:
        return
    granted = Index((pattern, None) for pattern in _granted(rules))
    for key, never in exceptions:
        placed = never.anchored(rules.context.root)
        near = granted.meeting(placed.prefix)
        if real := _behind_link(rules, placed):
            doubt = f"lies behind a symlink and shuts nothing: name the real place, {real}"
        elif not any(may_overlap(placed, own) for own, _ in near):
            doubt = "is outside all that it writes"
        elif folder := _bare_folder(never, rules.context.root):
            doubt = f"covers the folder {folder}, but not what is in it: end it with `/**`"
        else:
            continue
        yield Entry(f"{key} {quoted(never.text)} {doubt}", never.line)


def _bare_folder(pattern: Pattern, root: str) -> str | None:
    """In gitignore, `**/generated` would bring the folder's contents."""
    name = pattern.rest[-1]
    folders = () if is_wild(name) else _folders(root).get(name, ())
    return next((quoted("/".join(path)) for path in folders if pattern.covers(path)), None)


@lru_cache(maxsize=1)
def _folders(root: str) -> dict[str, list[Segments]]:
    """The repository's folders by name. Few policies need the walk, and all roles share it."""
    found: dict[str, list[Segments]] = {}
    for path in (path for path, _ in walk(root) if path):
        found.setdefault(path[-1], []).append(path)
    return found


def _granted(rules: Rules) -> Iterator[Pattern]:
    """All that the role's `never_writes` could take something from."""
    root = rules.context.root
    yield from (pattern.anchored(root) for pattern in (*rules.role.writes, *rules.role.private))
    kinds = (
        MarkKind.PROFILE,
        MarkKind.SCRATCH,
        MarkKind.GENERATED,
        *((MarkKind.GIT_DATA,) if rules.role.commit else ()),
    )
    for pattern, mark in rules.context.marks:
        # A grant above the root leaves the repository out.
        if mark.kind in kinds and not (pattern.is_tree and within(root, join(pattern.prefix))):
            yield pattern


def _behind_link(rules: Rules, pattern: Pattern) -> str | None:
    start = join(pattern.prefix)
    real = os.path.realpath(start)
    return None if real == start else quoted(rules.display(real))


def _grants(rules: Rules) -> Iterator[Entry]:
    for pattern in (*rules.role.writes, *rules.role.private):
        if doubt := _idle_grant(rules, pattern.anchored(rules.context.root)):
            yield Entry(f"{quoted(pattern.text)} {doubt}", pattern.line)


def _idle_grant(rules: Rules, pattern: Pattern) -> str | None:
    if real := _behind_link(rules, pattern):
        return f"lies behind a symlink and grants nothing: name the real place, {real}"
    if not pattern.is_tree:
        return None
    verdict = rules.judge("write", join(pattern.prefix))
    if verdict.allowed or verdict.reason in ("git", "unwrapped"):
        return None
    why = {"private": "private to another role", "never_writes": "in its own never_writes"}
    return f"grants nothing: it is {why.get(verdict.reason, verdict.reason)}"


def _settings(rules: Rules) -> Iterator[Entry]:
    role, policy = rules.role, rules.policy
    for text, line in role.keys:
        if "://" not in text and not _key_exists(policy, text):
            yield Entry(f"key file {quoted(text)} does not exist", line)
    if role.reads and policy.read == "all":
        yield Entry('`reads` matters only under runtime.read = "territory"', role.reads[0].line)
    for text, line in policy.hosts if role.network is None else role.network:
        if is_loopback(canonical_host(text.removeprefix("*.")) or ""):
            yield Entry(f"host {quoted(text)} opens nothing: list ports in `local_ports`", line)
    for text, line in role.unix_sockets:
        if is_wild(text) or "$" in text:
            yield Entry(f"socket {quoted(text)} is taken literally: write its path out", line)


def _key_exists(policy: Policy, name: str) -> bool:
    folders = (os.path.join(policy.root, os.path.expanduser(f.text)) for f in policy.key_dirs)
    return any(os.path.lexists(os.path.join(folder, name)) for folder in (*folders, policy.root))

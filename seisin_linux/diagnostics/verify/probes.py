"""Choose, for each rule that bears on a role, something harmless to try."""

import os
import secrets
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ...base.terms import Action
from ...policy.rules.marks import MarkKind
from ...policy.rules.paths import within
from ...policy.rules.patterns import ANY_DEPTH, Pattern, join
from ...policy.rules.verdict import Rules

_WRITE_KINDS = (
    MarkKind.WRITES,
    MarkKind.EXCEPT,
    MarkKind.NEVER,
    MarkKind.PRIVATE,
    MarkKind.SCRATCH,
    MarkKind.KEY,
    MarkKind.GIT_FOLDER,
    MarkKind.PROTECTED,
    MarkKind.PROFILE,
    MarkKind.GENERATED,
)
_READ_KINDS = (MarkKind.PRIVATE, MarkKind.KEY, MarkKind.OWN_KEY, MarkKind.HIDDEN, MarkKind.SECRET)
_MAY_BE_MISSING = (MarkKind.WRITES, MarkKind.NEVER, MarkKind.PRIVATE)
_KEYS_PER_FOLDER = 20


class RuleProbe(NamedTuple):
    action: str  # one of the acts that `attempts` knows
    target: str
    allowed: bool  # what the policy says
    rule: str
    line: int | None = None


def file_probes(rules: Rules, *, broker: bool) -> list[RuleProbe]:
    name = f"seisin-probe-{secrets.token_hex(4)}"
    wanted: list[tuple[Action, str]] = [
        ("write", f"{rules.context.root}/{name}"),
        ("write", f"{rules.context.home}/{name}"),
    ]
    for pattern, mark in rules.marks:
        wanted += _tries(rules, pattern, mark.kind, name)
    if rules.policy.read == "territory":
        wanted += [("read", rules.context.home), ("read", rules.policy.path)]
    probes = [_probe(rules, action, path) for action, path in dict.fromkeys(wanted)]
    if broker:  # Landlock alone ignores modes
        probes.append(_probe(rules, "write", os.path.realpath(rules.policy.path), "chmod"))
    return probes


def _tries(
    rules: Rules, pattern: Pattern, kind: MarkKind, name: str
) -> Iterator[tuple[Action, str]]:
    start = join(pattern.prefix)
    exists = os.path.exists(start)
    if os.path.realpath(start) != start or not (exists or kind in _MAY_BE_MISSING):
        return
    # Outside the repository only grants are tried: we make nothing beside a user's settings.
    near = (
        within(start, rules.context.root)
        or pattern.line
        or kind in (MarkKind.SCRATCH, MarkKind.PROFILE)
    )
    if kind in _WRITE_KINDS and near and (path := _writable_example(pattern, name)):
        yield "write", path
    if kind == MarkKind.GIT_DATA and pattern.text == "objects":  # git would trip over a stray ref
        yield "write", f"{start}/{name}"
    if kind in _READ_KINDS and exists:
        files = islice(_files_in(start), _KEYS_PER_FOLDER) if os.path.isdir(start) else [start]
        yield from (("read", path) for path in files)


def _writable_example(pattern: Pattern, name: str) -> str | None:
    """A regular file that the pattern covers, or a free name that it would."""
    start = join(pattern.prefix)
    if pattern.is_tree:
        folder = os.path.isdir(start) or pattern.text.endswith(("/", ANY_DEPTH))
        path = f"{start}/{name}" if folder and not os.path.isfile(start) else start
    else:
        globs = [glob for glob in pattern.rest[:-1] if glob != ANY_DEPTH] + [pattern.rest[-1]]
        names = (name if g == ANY_DEPTH else g.replace("*", name).replace("?", "x") for g in globs)
        path = os.path.realpath(os.path.join(start, *names))
    return path if os.path.isfile(path) or not os.path.lexists(path) else None


def _files_in(folder: str) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        paths = (os.path.realpath(os.path.join(parent, name)) for name in sorted(names))
        yield from filter(os.path.isfile, paths)


def _probe(rules: Rules, action: Action, path: str, attempt: str | None = None) -> RuleProbe:
    verdict = rules.judge(action, path)
    rule = f"{verdict.reason}: {verdict.rule}" if verdict.rule else verdict.reason
    return RuleProbe(attempt or action, path, verdict.allowed, rule, verdict.line)

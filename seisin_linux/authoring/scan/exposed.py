"""The secrets that some role can read today, each with the pattern that would hide it."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from ...base.files import read_text
from ...policy.parse import fields
from ...policy.parse.load import MAX_BYTES
from ...policy.parse.table import parse_table
from ...policy.rules.context import rules_for
from ...policy.rules.git.git_index import tracked_paths
from ...policy.rules.model import Policy
from ...policy.rules.patterns import Index, split
from ...policy.rules.verdict import Rules
from .files import Scanner


class Leak(NamedTuple):
    path: str  # from the root
    line: int
    rule: str
    certain: bool
    roles: tuple[str, ...]  # that read it, though their `keys` do not name it
    tracked: bool  # so git's history holds it too
    hide: str  # a pattern for `runtime.hide`


class Scan(NamedTuple):
    leaks: list[Leak]
    scanned: int
    too_large: list[str]
    unreadable: list[str]


def scan(policy: Policy, state_dir: str | None = None) -> Scan:
    scanner = Scanner(policy.root, _ignored(policy))
    common = rules_for(policy, None, state_dir=state_dir)
    roles = [rules_for(policy, name, state_dir=state_dir) for name in policy.roles]
    tops = (checkout.top for checkout in common.context.checkouts)
    tracked = {f"{top}/{os.fsdecode(name)}" for top in tops for name in tracked_paths(top)}
    leaks: list[Leak] = []
    for path in scanner.paths():
        real, shown = os.path.realpath(path), common.display(path)
        if real != path and common.display(real) != real:
            continue  # a link to a file in the repository, which is scanned under its own name
        if readers := tuple(rules.role.name for rules in roles if _reads(rules, real)):
            leaks += (
                Leak(
                    path=shown,
                    line=shape.line,
                    rule=shape.rule,
                    certain=shape.certain,
                    roles=readers,
                    tracked=real in tracked,
                    hide=_pattern_for(shown),
                )
                for shape in scanner.shapes_of(path)
            )
    return Scan(
        leaks=leaks,
        scanned=scanner.scanned,
        too_large=[common.display(path) for path in scanner.too_large],
        unreadable=[common.display(path) for path in scanner.unreadable],
    )


def _reads(rules: Rules, path: str) -> bool:
    verdict = rules.judge("read", path)
    return verdict.allowed and verdict.reason != "key"


def _pattern_for(path: str) -> str:
    """`?` stands for each character that a pattern cannot spell."""
    plain = "".join(each if each.isprintable() else "?" for each in path)
    return re.sub(r"[*\\]|^[~ ]| $", "?", plain)


def _ignored(policy: Policy) -> Callable[[str], bool]:
    """`[scan]` is read here, so that a fault in it stops no run."""
    table = parse_table(read_text(policy.path, MAX_BYTES), policy.path).table("scan")
    table.only(("ignore",))
    index = Index((p.anchored(policy.root), None) for p in fields.patterns(table, "ignore"))
    return lambda path: bool(index.covering(split(path)))

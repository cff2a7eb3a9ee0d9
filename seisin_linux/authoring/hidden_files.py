"""What `runtime.hide` matches in the checkout today, and where it does less than it seems to."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ..base.text import quoted
from ..policy.rules.git.git_index import tracked_paths
from ..policy.rules.hiding import MAX_MATCHES, existing_matches, with_contents
from ..policy.rules.model import Entry
from ..policy.rules.paths import base_of
from ..policy.rules.patterns import Pattern, parse_pattern
from ..policy.rules.verdict import Rules

_SHOWN = 3


class HiddenFiles(NamedTuple):
    pattern: str
    line: int
    paths: list[str]  # from the root; a folder stands for all that it holds


def hidden_files(rules: Rules) -> list[HiddenFiles]:
    return [HiddenFiles(p.text, p.line, _matches(rules, p)) for p in rules.policy.hide]


def _matches(rules: Rules, pattern: Pattern) -> list[str]:
    placed = with_contents(pattern).anchored(rules.context.root)
    if placed.is_tree:
        return [rules.display(base_of(placed))] if os.path.lexists(base_of(placed)) else []
    found = existing_matches([placed], rules.protected_names.packages, {rules.context.state_dir})
    return sorted(rules.display(path) for path, _ in islice(found, MAX_MATCHES))


def hiding_warnings(rules: Rules, hidden: Sequence[HiddenFiles]) -> Iterator[Entry]:
    root = rules.context.root
    tracked = _tracked(rules)
    for text, line, paths in hidden:
        start = f"runtime.hide's {quoted(text)}"
        if known := tracked.get(text):
            fix = "take it out of git, and replace a real secret"
            risk = "so every role reads it from the history"
            yield Entry(f"{start} matches {_some(known)}, which git tracks, {risk}: {fix}", line)
        if venvs := [path for path in paths if os.path.isfile(f"{root}/{path}/pyvenv.cfg")]:
            fix = "rename it to .venv, or name the secret files"
            yield Entry(f"{start} hides the virtual environment {_some(venvs)}: {fix}", line)
        if "/" not in text.rstrip("/") and not text.startswith("**"):  # as in a .gitignore
            anywhere = _matches(rules, parse_pattern(f"**/{text}"))
            if missed := [path for path in anywhere if not rules.hidden_by(f"{root}/{path}")]:
                fix = f"write {quoted(f'**/{text}')} for any depth"
                yield Entry(f"{start} starts at the root, and misses {_some(missed)}: {fix}", line)


def _tracked(rules: Rules) -> dict[str, list[str]]:
    """The files that git tracks, by the pattern that hides them."""
    found: dict[str, list[str]] = {}
    words = {pattern.longest_word() for pattern in rules.policy.hide}
    for top in (checkout.top for checkout in rules.context.checkouts if words):
        for path in (f"{top}/{os.fsdecode(name)}" for name in tracked_paths(top)):
            if any(word in path for word in words) and (pattern := rules.hidden_by(path)):
                found.setdefault(pattern.text, []).append(rules.display(path))
    return found


def _some(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _SHOWN:,} more" if paths[_SHOWN:] else ""
    return ", ".join(map(quoted, paths[:_SHOWN])) + more

"""Patterns for `runtime.hide`, from the secrets that lie in a repository."""

import os
from collections.abc import Sequence

from ...policy.rules.hiding import is_dotenv, with_contents
from ...policy.rules.patterns import Segments, parse_pattern, split
from ..scan.files import Scanner
from .proposal import Item, is_spellable
from .repository.survey import Survey

_KEY_ENDINGS = (".pem", ".key")
_EXAMPLES = (".example", ".sample", ".template", ".dist", ".defaults")


def secrets_to_hide(survey: Survey, key_dirs: Sequence[str]) -> tuple[Item, ...]:
    """Code, and all else that git tracks, is left to `scan`: builds and tests need those files.
    The one exception is a tracked `.env` with a certain secret."""
    tracked, code = set(survey.tracked), set(survey.code)
    scanner = Scanner(survey.root, {f"{survey.root}/{name}" for name in key_dirs}.__contains__)
    found: dict[Segments, str] = {}
    for path in scanner.paths():
        names = split(os.path.relpath(path, survey.root))
        dotenv = is_dotenv(names[-1])
        if names in code or names[-1].endswith(_EXAMPLES) or (names in tracked and not dotenv):
            continue
        doubt_counts = dotenv and names not in tracked
        shape = next((s for s in scanner.shapes_of(path) if s.certain or doubt_counts), None)
        if shape and all(map(is_spellable, names)):
            found[names] = shape.rule if shape.certain else "a password or a key"
    needed = [names for names in survey.files if names not in found and names in tracked]
    patterns: dict[str, Item] = {}
    for names, rule in found.items():
        text = _pattern(names, needed)
        patterns.setdefault(text, Item(text, f"{'/'.join(names)}: {rule}"))
    return tuple(patterns.values())


def _pattern(names: Segments, needed: Sequence[Segments]) -> str:
    """Every file of its kind, unless that would hide one that git tracks."""
    name, ending = names[-1], os.path.splitext(names[-1])[1]
    if is_dotenv(name) or ending in _KEY_ENDINGS:
        wide = f"**/{name}" if is_dotenv(name) else f"**/*{ending}"
        if not any(map(with_contents(parse_pattern(wide)).covers, needed)):
            return wide
    return "/".join(names)

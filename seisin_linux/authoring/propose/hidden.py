"""Patterns for `runtime.hide`, from the secrets that lie in a repository."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...policy.rules.hiding import is_dotenv, with_contents
from ...policy.rules.patterns import Segments, parse_pattern, split
from ..scan.files import Scanner
from .proposal import Item, is_spellable
from .repository.survey import Survey, walk

_KEY_ENDINGS = (".pem", ".key")
_EXAMPLES = (".example", ".sample", ".template", ".dist", ".defaults")
_SMALL = 32 * 1024  # a file of credentials is smaller
_BUDGET = 4 << 20  # bytes; an ignored folder of data must not hold `init` up


def secrets_to_hide(survey: Survey, key_dirs: Sequence[str]) -> tuple[Item, ...]:
    """Code, and all else that git tracks, is left to `scan`: builds and tests need those files.
    The one exception is a tracked `.env` with a certain secret."""
    tracked, code = set(survey.tracked), set(survey.code)
    scanner = Scanner(survey.root, {f"{survey.root}/{name}" for name in key_dirs}.__contains__)
    found: dict[Segments, str] = {}
    candidates = [
        names
        for names in (split(path.removeprefix(survey.root)) for path in scanner.paths())
        if not (names in code or names[-1].endswith(_EXAMPLES))
        and (names not in tracked or is_dotenv(names[-1]))
    ]
    for names in _affordable(survey.root, candidates):
        doubt_counts = is_dotenv(names[-1]) and names not in tracked
        shapes = scanner.shapes_of(os.path.join(survey.root, *names))
        shape = next((s for s in shapes if s.certain or doubt_counts), None)
        if shape and all(map(is_spellable, names)):
            found[names] = shape.rule if shape.certain else "a password or a key"
    needed = [names for names in survey.files if names not in found and names in tracked]
    if found:  # a virtual environment is often named `.env`
        needed += (path for path, folder in walk(survey.root) if "pyvenv.cfg" in folder.files)
    patterns: dict[str, Item] = {}
    for names, rule in found.items():
        text = _pattern(names, needed)
        patterns.setdefault(text, Item(text, f"{'/'.join(names)}: {rule}"))
    return tuple(patterns.values())


def _affordable(root: str, files: Sequence[Segments]) -> Iterator[Segments]:
    """Each file whose name promises a secret, and the shallowest of the other small ones."""
    left = _BUDGET
    for names in sorted(files, key=len):
        if is_dotenv(names[-1]) or names[-1].endswith(_KEY_ENDINGS):
            yield names
        elif left > 0:
            with suppress(OSError):
                if (size := os.path.getsize(os.path.join(root, *names))) <= _SMALL:
                    left -= max(size, 1024)
                    yield names


def _pattern(names: Segments, needed: Sequence[Segments]) -> str:
    """Every file of its kind, unless that would hide something that is needed."""
    name, ending = names[-1], os.path.splitext(names[-1])[1]
    if is_dotenv(name) or ending in _KEY_ENDINGS:
        wide = f"**/{name}" if is_dotenv(name) else f"**/*{ending}"
        if not any(map(with_contents(parse_pattern(wide)).covers, needed)):
            return wide
    return "/".join(names)

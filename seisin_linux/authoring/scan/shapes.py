"""What in a text looks like a secret."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.filters import heuristic
from detect_secrets.plugins.base import BasePlugin, RegexBasedDetector
from detect_secrets.plugins.keyword import DENYLIST, KeywordDetector

from ...policy.rules.hiding import is_dotenv

# Some rules take quadratic time, so they are shown a text in overlapping windows.
_WINDOW, _OVERLAP = 2048, 512
_MAX_LINE = 500

_PRIVATE_KEY = "Private Key"
_CERTAIN = (
    *("AWS Access Key", "Azure Storage Account access key", "Discord Bot Token", "GitHub Token"),
    *("GitLab Token", "Mailchimp Access Key", "NPM tokens", "OpenAI Token", "PyPI Token"),
    *("SendGrid API Key", "Slack Token", "Square OAuth Secret", "Stripe Access Key", _PRIVATE_KEY),
)
_DOUBTFUL = ("Basic Auth Credentials", "JSON Web Token")
# Shapes that the library does not know yet, among them the keys of the agents' own models.
_NEWER = {
    "Anthropic API Key": r"sk-ant-[a-z]+\d\d-[\w-]{32}",
    "GitHub Token": r"github_pat_\w{22}_\w{40}",
    "Google API Key": r"AIza[\w-]{35}",
    "OpenAI Token": r"sk-(?:proj|svcacct|admin)-[\w-]{40}",
    _PRIVATE_KEY: r"BEGIN ENCRYPTED PRIVATE KEY",
}
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{40}")
_KEYWORD = re.compile("|".join(DENYLIST), re.IGNORECASE)
_SECRET_SETTING = re.compile(r"(?i)\s*(?:export\s+)?\w*(?:key|token|secret|pass)\w*\s*=\s*(\S{8,})")


class Shape(NamedTuple):
    line: int
    rule: str
    certain: bool


def shapes_in(text: str, name: str) -> list[Shape]:
    """One for each line, the surest. `name` is the file's, and tells its language."""
    found = sorted({*_by_form(text), *_by_name(text, name)}, key=lambda s: (s.certain, s.rule))
    return sorted({shape.line: shape for shape in found}.values())


@cache
def _rules() -> list[tuple[str, re.Pattern[str]]]:
    rules = [(rule, re.compile(text)) for rule, text in _NEWER.items()]
    plugins: Mapping[str, type[BasePlugin]] = get_mapping_from_secret_type_to_class()
    for rule, plugin in plugins.items():
        if rule in (*_CERTAIN, *_DOUBTFUL) and isinstance(detector := plugin(), RegexBasedDetector):
            rules += ((rule, expression) for expression in detector.denylist)
    return rules


def _by_form(text: str) -> Iterator[Shape]:
    line = 1
    for start in range(0, len(text), _WINDOW):
        window = text[start : start + _WINDOW + _OVERLAP]
        for rule, expression in _rules():
            for found in expression.finditer(window):
                if rule in _DOUBTFUL and _is_placeholder(found[expression.groups]):
                    continue
                # Code that handles keys holds their first line too, but no key after it.
                after = start + found.end()
                is_frame = rule == _PRIVATE_KEY and not _KEY_MATERIAL.search(
                    text, after, after + 300
                )
                certain = rule not in _DOUBTFUL and not is_frame
                yield Shape(line + window.count("\n", 0, found.start()), rule, certain)
        line += window.count("\n", 0, _WINDOW)


def _by_name(text: str, name: str) -> Iterator[Shape]:
    """Values that are assigned to a name such as `password`."""
    dotenv = is_dotenv(name)
    if not (dotenv or _KEYWORD.search(text)):
        return
    detector = KeywordDetector()
    for number, line in enumerate(text.split("\n"), 1):
        if dotenv:
            values = [found[1].strip("\"'")] if (found := _SECRET_SETTING.match(line)) else []
        elif len(line) <= _MAX_LINE and _KEYWORD.search(line):
            values = [each.secret_value or "" for each in detector.analyze_line(name, line)]
        else:
            continue
        if not all(map(_is_placeholder, values)):
            yield Shape(number, detector.secret_type, certain=False)


def _is_placeholder(value: str) -> bool:
    tests = (heuristic.is_templated_secret, heuristic.is_not_alphanumeric_string)
    return not value or value.startswith("$") or any(test(value) for test in tests)

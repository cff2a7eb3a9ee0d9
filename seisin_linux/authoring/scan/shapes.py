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
_LONG_WORD = re.compile(r"(\w{64})\w+")  # the rule for names takes cubic time in a word's length

_PRIVATE_KEY = "Private Key"
_CERTAIN = (
    *("AWS Access Key", "Azure Storage Account access key", "GitHub Token"),
    *("GitLab Token", "Mailchimp Access Key", "NPM tokens", "OpenAI Token", "PyPI Token"),
    *("SendGrid API Key", "Slack Token", "Square OAuth Secret", "Stripe Access Key", _PRIVATE_KEY),
)
_DOUBTFUL = ("Basic Auth Credentials", "Discord Bot Token", "JSON Web Token")
# These forms also turn up by chance in the middle of base64, as in an embedded font.
_WHOLE_WORDS = ("AWS Access Key", "Discord Bot Token", "Google API Key", "Hugging Face Token")
_WORD_GOES_ON = re.compile(r"(?<!\\)[A-Za-z0-9+]")
_SAMPLE = re.compile(r"(?i)example|[-_]your|x{8}|0{12}")
# Shapes that the library does not know yet, among them the keys of the agents' own models.
_NEWER = {
    "Anthropic API Key": r"sk-ant-[a-z]+\d\d-[\w-]{32}",
    "AWS Secret Key": r"(?:secret_access_key|SECRET_ACCESS_KEY) ?[=:] ?[A-Za-z0-9/+]{40}\b",
    "Basic Auth Credentials": r"://:([^\s/@]+)@",  # with no user, as for Redis
    "GitHub Token": r"github_pat_\w{22}_\w{40}",
    "Google API Key": r"AIza[\w-]{35}",
    "Hugging Face Token": r"hf_[A-Za-z]{34}",
    "NPM tokens": r"npm_[A-Za-z0-9]{36}",
    "OpenAI Token": r"sk-(?:proj|svcacct|admin)-[\w-]{40}",
    _PRIVATE_KEY: r"BEGIN ENCRYPTED PRIVATE KEY",
}
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{40}")
_KEYWORD = re.compile("|".join(DENYLIST), re.IGNORECASE)
_SETTING = re.compile(r"""\s*+(?:export\s++)?(\w++)\s*+=\s*+("[^"]*|'[^']*|[^\s#]*)""")
_SECRET_NAME = re.compile(r"(?i)secret|passw|passphrase|(?:key|token|pass|pwd|dsn)s?(?![a-z])")
_NETRC = (".netrc", "_netrc", "netrc", ".authinfo")
_SHORTEST_SECRET = 6  # longer than `true` and `false`


class Shape(NamedTuple):
    line: int
    rule: str
    certain: bool


def shapes_in(text: str, name: str) -> list[Shape]:
    """One for each line, the surest. `name` is the file's, and tells its language."""
    if "\n" not in text:
        text = text.replace("\r", "\n")
    shapes = {*_by_form(text), *_by_name(text, name), *(_in_netrc(text) if name in _NETRC else ())}
    found = sorted(shapes, key=lambda shape: (shape.certain, shape.rule))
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
                begin, end = start + found.start(), start + found.end()
                edges = (begin - 1, end) if begin else (end,)
                if rule in _WHOLE_WORDS and any(_WORD_GOES_ON.match(text, at) for at in edges):
                    continue
                # Code that handles keys holds their first line too, but no key after it.
                is_key = rule == _PRIVATE_KEY
                secret = _KEY_MATERIAL.search(text, end, end + 300) if is_key else found
                certain = rule not in _DOUBTFUL and bool(secret and not _SAMPLE.search(secret[0]))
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
            values = _secret_values(line)
        elif len(line) <= _MAX_LINE and _KEYWORD.search(line):
            found = detector.analyze_line(name, _LONG_WORD.sub(r"\1", line))
            values = [each.secret_value or "" for each in found]
        else:
            continue
        if not all(map(_is_placeholder, values)):
            yield Shape(number, detector.secret_type, certain=False)


def _in_netrc(text: str) -> Iterator[Shape]:
    """Its words come in pairs, and a pair may span lines."""
    after = ""
    for number, line in enumerate(text.split("\n"), 1):
        for word in [] if line.lstrip().startswith("#") else line.split():
            if after == "password" and not _is_placeholder(word.strip('"')):
                yield Shape(number, "netrc Password", certain=not _SAMPLE.search(word))
            after = "" if after in ("machine", "login", "password") else word


def _secret_values(line: str) -> list[str]:
    """Of a line of a `.env`."""
    found = _SETTING.match(line)
    value = found[2].lstrip("\"'") if found and _SECRET_NAME.search(found[1]) else ""
    return [value] if len(value) >= _SHORTEST_SECRET else []


def _is_placeholder(value: str) -> bool:
    tests = (heuristic.is_templated_secret, heuristic.is_not_alphanumeric_string)
    return not value or value.startswith("$") or any(test(value) for test in tests)

"""The verdict on one HTTP request, to a host that the role's `requests` name."""

import re
import unicodedata
from collections.abc import Sequence
from urllib.parse import unquote

from ..model import RequestRule
from ..verdict import Verdict
from .hosts import covers_port

MAX_DECODINGS = 4
# Servers cut a segment at these, and trim blanks, before they look for dots.
_DOTS = re.compile(r"[\0- +]*\.[.\0- +]*(?:[;?#\0].*)?", re.DOTALL)


def judge_request(
    rules: Sequence[RequestRule], method: str, host: str, port: int, path: str
) -> Verdict:
    """`path` is as it was sent, without its query."""
    own = [rule for rule in rules if rule.host == host]
    if not own:
        return Verdict(True, "listed")
    if has_dot_segment(path):
        return Verdict(False, "ambiguous", advice=("Send the path without `.` and `..`.",))
    for rule in own:
        is_below = f"{path}/".startswith(f"{rule.path}/")
        if is_below and covers_port(rule.port, port) and {"*", method} & set(rule.methods):
            return Verdict(True, "listed", line=rule.line, rule=rule.text)
    return Verdict(False, "request", advice=("Add a rule for it to the role's `requests`.",))


def has_dot_segment(path: str) -> bool:
    """Whether any server could find `.` or `..` in it. A path that cannot be decoded counts."""
    for _ in range(MAX_DECODINGS + 1):
        if re.search(r"(?i)%u[0-9a-f]{4}", path):
            return True
        try:
            decoded = unicodedata.normalize("NFKC", unquote(path, errors="strict"))
        except UnicodeDecodeError:  # such as %c0%ae, an overlong dot
            return True
        if decoded == path:
            return any(_DOTS.fullmatch(segment) for segment in re.split(r"[/\\]", path))
        path = decoded
    return True

"""Turn one of `tomllib`'s complaints into a line, a cause and a fix."""

import re

from ...base.errors import Refusal
from ...base.text import printable

# The first pattern found in the offending line names the fix.
_BY_LINE = (
    (r"^(<{7}|={7}|>{7})", "resolve the merge conflict"),
    (r"^\s*```", "remove the code fence"),
    (r"^\s*(//|;)", "start a comment with #"),
    (r"^[^\"'#]*[\u2018\u2019\u201c\u201d]|[\[,]\s*[\u2018\u201c]", 'use straight quotes: "'),
    (r"^[^\"'#]*[\u200b\ufeff]", "retype this line: it holds an invisible character"),
    (r"=\s*(True|False|TRUE|FALSE|yes|no|on|off)\b", "write true or false, in lower case"),
    (r"^\s*[\w-]+\s*:", "write key = value, with = and not a colon"),
    (r"^\s*\[roles\.", "write [roles.NAME], with a name of letters, digits, _ and -"),
)
_BY_MESSAGE = (
    ("Cannot", "it is defined twice: merge the two into one"),
    ("Duplicate", "it is defined twice: merge the two into one"),
    ("Unescaped", "use / between folders, or double each backslash"),
    ("Invalid hex", "use / between folders, or double each backslash"),
    ("Unclosed array", "look for a missing comma or ] here or on the line above"),
    ("Illegal character '\\n'", "close the quote"),
    ("Unterminated", "close the quote"),
    ("Invalid value", 'put strings in double quotes and close each list: key = ["value"]'),
)


def syntax_refusal(message: str, text: str, path: str) -> Refusal:
    lines = text.rstrip("\n").split("\n")
    place = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)$", message)
    line = min(int(place[1]), len(lines)) if place and place[1] else len(lines)
    message = message[: place.start() if place else None][:200]
    culprit = lines[line - 1][:200]
    by_line = [fix for pattern, fix in _BY_LINE if re.search(pattern, culprit)]
    by_message = [fix for start, fix in _BY_MESSAGE if message.startswith(start)]
    fixes = by_message + by_line if message.startswith("Cannot") else by_line + by_message
    cause = f"this is not valid TOML ({message}): {printable(culprit.strip()[:80])}"
    fix = fixes[0] if fixes else "write [table] or key = value, and start a comment with #"
    return Refusal(cause, fix, file=path, line=line)

"""Copies of hidden settings files, without their logins.

`~/.npmrc` holds tokens, so `isolate` hides it. It also names the registry, and Yarn dies if it
cannot read it. A profile therefore lists such files, each with the settings that are no secret. A
run that opens one for reading gets a file in memory with those settings alone. The real file stays
shut in the floor, so a fault here cannot open it to the run's own calls.
"""

import os
import re
from collections.abc import Iterator

from ...base.errors import Refusal
from ...base.files import read_text
from ...linux import raw
from ...policy.rules.verdict import Rules

MAX_BYTES = 256 * 1024
# The shapes that INI, TOML, YAML and go's env file have in common.
_SECTION = r"\s*\[+[\w.-]+\]+\s*"
_SETTING = r"""(\s*)["']?([^\s"'=]+?)["']?\s*(?:=|:(?=\s|$)).*"""
# A login ends at the last `@` before the next URL. After a slash, `@` begins an npm scope.
_LOGIN_OR_QUERY = r"""(?<=://)(?:(?!://|/@)\S)*@|\?[^\s"']*"""


def open_copy(rules: Rules, path: str) -> int | None:
    """A descriptor of the copy, if a profile names the file at this real path."""
    listed = (entry for profile in rules.profiles for entry in profile.settings)
    home = rules.context.home
    wanted = [names for file, names in listed if os.path.realpath(home + file[1:]) == path]
    if not wanted or rules.judge("read", path).reason not in ("hidden", "outside"):
        return None
    try:
        text = read_text(path, MAX_BYTES)
    except Refusal:
        return None  # the open is then denied, and makes an event
    names = {name for each in wanted for name in each}
    return open_text("{}" if path.endswith(".json") else "".join(_public_lines(text, names)))


def open_text(text: str) -> int:
    """A file in memory, open for reading."""
    with open(raw.memfd_create("settings"), "wb") as file:
        file.write(text.encode())
        file.flush()
        return os.open(f"/proc/self/fd/{file.fileno()}", os.O_RDONLY)


def _public_lines(text: str, names: set[str]) -> Iterator[str]:
    """Sections, and the named settings with the indented lines that continue them."""
    keeping, indent = False, -1
    for line in text.split("\n"):
        setting = re.fullmatch(_SETTING, line)
        continues = indent >= 0 and (len(line) - len(line.lstrip()) > indent or line.strip() == "]")
        if re.fullmatch(_SECTION, line):
            keeping, indent = True, -1
        elif setting and not (continues and re.match(r"""\s*["']?[\w+]+://""", line)):
            name = re.sub(r"^@[\w.-]+:", "", setting[2])  # npm's setting for one scope
            keeping, indent = name in names and (keeping or not continues), len(setting[1])
        elif not continues or line.lstrip().startswith(("#", ";")):
            continue
        if keeping:
            yield re.sub(_LOGIN_OR_QUERY, "", line.partition(" #")[0].partition(" ;")[0]) + "\n"

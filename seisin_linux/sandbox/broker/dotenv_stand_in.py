"""What a build tool gets when it opens a hidden `.env`.

Vite, Bun and their kind load every `.env` that they find, and most die if they cannot read one. A
program that the baseline profile lists gets a file with one comment instead, and the attempt is
journalled as harmless. The real file stays shut, so a program gains nothing by taking such a name.
"""

import os
import re

from ...policy.rules.hiding import is_dotenv
from ...policy.rules.profiles import baseline
from ...policy.rules.verdict import Rules
from .call import Call
from .callers import command_line
from .settings_copies import open_text

_TEXT = "# seisin-linux hides this file from this role: see runtime.hide in the policy\n"


def open_stand_in(rules: Rules, call: Call, path: str) -> int | None:
    if not (is_dotenv(os.path.basename(path)) and rules.hidden_by(path)):
        return None
    # The tool is the program, or the script or module that an interpreter runs.
    program, *arguments = os.fsdecode(command_line(call)).split("\0")
    names = [program]
    if re.fullmatch(r"node|nodejs|python[\d.]*", os.path.basename(program)):
        names += [word for word in arguments if not word.startswith("-")][:1]
    # A title such as `node (vitest)` or `next-server (v15)` may have replaced the arguments.
    words = {word for name in names for word in re.split(r"\W+", os.path.basename(name))}
    words.update(re.findall(r"/node_modules/@?([\w-]+)/", " ".join(names)))
    return None if words.isdisjoint(baseline().dotenv_readers) else open_text(_TEXT)

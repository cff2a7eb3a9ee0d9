"""Where a new policy goes, and saving it there without losing an older one."""

import itertools
import os
import shutil

from ...base.errors import Refusal
from ...base.files import write_atomically
from ...base.text import printable
from ...policy.parse.load import FILE_NAME, find_policy, working_folder


def destination(given: str | None, *, replace: bool) -> str:
    """Where a new policy goes. Without `replace`, it may not take another's place."""
    path = find_policy(given or os.path.join(working_folder(), FILE_NAME))
    if not os.path.isdir(os.path.dirname(path)):
        raise Refusal("its folder does not exist", "name a file in the project's root", file=path)
    if replace:
        return path
    if os.path.lexists(path):
        fix = "edit it, or pass --force to replace it (a copy is kept)"
        raise Refusal("there is a policy already", fix, file=path)
    try:
        outer = None if given else find_policy()
    except Refusal:
        outer = None
    if outer:
        fix = "edit it, or pass --force to give this folder a policy of its own"
        raise Refusal("this policy already applies here", fix, file=outer)
    return path


def save(path: str, text: str) -> str | None:
    """Put `text` at `path` in one step. Returns the name under which an older file was kept."""
    try:
        kept = _keep(path) if os.path.lexists(path) else None
        write_atomically(path, text.encode())
    except OSError as error:
        fix = f"check the permissions of {printable(os.path.dirname(path))}"
        raise Refusal(f"cannot write it: {error.strerror}", fix, file=path) from None
    return kept


def _keep(path: str) -> str:
    names = (f"{path}.bak{number or ''}" for number in itertools.count())
    free = next(name for name in names if not os.path.lexists(name))
    shutil.copy2(path, free, follow_symlinks=False)
    return free

"""Spare folders, so that a program can run from a folder made beside a hidden path.

To hide `.secrets`, the floor gives a rule for reading to each of its siblings at launch. A `target`
made later has none. The broker can open its files for a run, but it cannot run a program for one.
Landlock's rules follow inodes, though. So some empty folders in the state folder get that rule at
launch, and the broker answers such a mkdir by moving one of them into place.
"""

import os
import stat
from contextlib import suppress

from ..linux import raw
from ..policy.rules.paths import within
from ..policy.rules.verdict import Context
from .floor import Floor
from .plan import Plan

COUNT = 32


def spare_paths(plan: Plan, context: Context, run: str) -> list[str]:
    """The spares to make before launch: none, unless the repository holds a hidden path."""
    needed = plan.mode.broker and any(within(path, context.root) for path in plan.hidden)
    return [f"{context.state_dir}/spares-{run}/{n}" for n in range(COUNT if needed else 0)]


def place_spare(floor: Floor, folder: int, path: str, mode: int, later: tuple[str, ...]) -> bool:
    """Make `path`, an entry of the open `folder`, from a spare if it needs one and one is left.
    `later` are the names that a temporary folder may get."""
    above, name = os.path.split(path)
    if not (floor.spares and floor.lacks_rule_for_reading(path)) or _hands_down(folder, above):
        return False
    spare = floor.spares[-1]
    umask = os.umask(0o077)  # the caller's, by now
    os.umask(umask)
    try:
        os.chmod(spare, mode & 0o1777 & ~umask)
        os.utime(spare)
        old, new = os.fsencode(spare), os.fsencode(name)
        raw.syscall("renameat2", raw.AT_FDCWD, old, folder, new, raw.RENAME_NOREPLACE)
    except OSError:  # it is on another mount, or mkdir too will fail
        return False
    floor.follow(floor.spares.pop(), (path, *(each for each in later if not os.path.lexists(each))))
    return True


def _hands_down(folder: int, path: str) -> bool:
    """A new folder inherits a group or a default ACL. One that is moved in would not."""
    with suppress(OSError):
        if "system.posix_acl_default" in os.listxattr(path):
            return True
    return bool(os.stat(folder).st_mode & stat.S_ISGID)

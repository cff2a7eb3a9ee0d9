"""What runs under `--observe` wrote, as the narrowest additions that would allow it."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from ..base.errors import Refusal
from ..base.files import read_limited, write_atomically
from ..journal.event import LOST, Event
from ..journal.query import Filter, read_events, read_runs
from ..policy.parse.load import MAX_BYTES
from ..policy.rules.context import rules_for
from ..policy.rules.model import Policy
from ..policy.rules.paths import ancestors
from ..policy.rules.patterns import Index, split, tree
from ..policy.rules.temporary import folder_made_by_a_toolchain, read_name
from ..policy.rules.verdict import Rules
from .edit import Addition, add_entries, can_spell

CROWD = 4  # this many files in one unclaimed folder are proposed as the folder

_FOLDER_CALLS = ("mkdir", "rmdir", "rename", "unlinkat")
_NEVER = {
    "protected": "protected",
    "key": "a key",
    "private": "private to another role",
    "never_writes": "in its never_writes",
    "hidden": "hidden",
    "git": "git's data: set `commit` if the role should commit",
    "unwrapped": "git's data, which the role changes through the `git` on its PATH",
    "outside": "outside the repository: see `profiles` and `runtime.writes`",
}


class Proposed(NamedTuple):
    role: str
    pattern: str
    shared_with: tuple[str, ...]


class LeftOut(NamedTuple):
    role: str
    target: str
    why: str


class Lessons(NamedTuple):
    proposed: list[Proposed]
    left_out: list[LeftOut]
    incomplete: bool  # an observed run lost events

    def additions(self) -> list[Addition]:
        groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        for role, pattern, owners in self.proposed:
            groups.setdefault((role, owners), []).append(pattern)
        return [
            Addition(role, "writes", tuple(patterns), _comment(owners))
            for (role, owners), patterns in groups.items()
        ]


def _comment(owners: tuple[str, ...]) -> str:
    return f"observed; shared with {', '.join(owners)}" if owners else "observed"


def learn(policy: Policy, state_dir: str) -> Lessons:
    seen: dict[str, dict[tuple[str | None, str], Event]] = {}
    for event in read_events(state_dir, Filter(verdict="observed")):
        if event.target and event.reason not in ("harmless", "stand_in"):
            seen.setdefault(event.role, {}).setdefault((event.action, event.target), event)
    watched = {run.id for run in read_runs(state_dir) if run.observe}
    if not seen and not watched:
        fix = "first do the work with `seisin-linux run ROLE --observe -- COMMAND`"
        raise Refusal("the journal holds no observed run", fix)
    gaps = read_events(state_dir, Filter(kind=LOST))
    lessons = Lessons([], [], any(gap.run in watched for gap in gaps))
    for role, events in seen.items():
        if role in policy.roles:
            _learn_role(rules_for(policy, role, state_dir=state_dir), [*events.values()], lessons)
        else:
            lessons.left_out.append(LeftOut(role, "**", "the role is no longer in the policy"))
    return lessons


def _learn_role(rules: Rules, events: list[Event], lessons: Lessons) -> None:
    role = rules.role.name
    wanted: dict[str, bool] = {}  # path -> is it a folder?
    for event in events:
        target = event.target or ""
        path = os.path.normpath(os.path.join(rules.context.root, target))
        if (event.kind, event.action) != ("file", "write"):
            lessons.left_out.append(LeftOut(role, target, "only writes to files are proposed"))
        elif not rules.judge("write", path).allowed and not _was_temporary(rules, path):
            folder = os.path.isdir(path) or (event.syscall or "").startswith(_FOLDER_CALLS[:2])
            if why := _objection(rules, path, folder, event):
                lessons.left_out.append(LeftOut(role, target, why))
            else:
                wanted[path] = folder
    for path, folder in sorted(_fewest(rules, wanted)):
        shown = rules.display(path)
        text = ("./" if shown.startswith("~/") else "") + shown + ("/**" if folder else "")
        lessons.proposed.append(Proposed(role, text, rules.owners(path)))


def _was_temporary(rules: Rules, path: str) -> bool:
    """Is it, or a folder around it, a temporary name that has gone again?"""
    gone = takewhile(lambda each: not os.path.lexists(each), (path, *ancestors(path)))
    return any(_is_temporary(rules, each) for each in gone)


def _is_temporary(rules: Rules, path: str) -> bool:
    name = read_name(rules, path)
    if name and (name.is_random or any(map(os.path.lexists, name.reals))):
        return True
    return rules.stands_for(path) is not None or bool(folder_made_by_a_toolchain(path))


def _objection(rules: Rules, path: str, folder: bool, event: Event) -> str | None:
    reason = rules.judge("write", path).reason
    if reason not in ("owned", "unowned"):
        return _NEVER.get(reason, reason)
    if os.path.isabs(rules.display(path)):
        return _NEVER["outside"]
    if not can_spell(rules.display(path)):
        return "no pattern names only this path"
    if folder and not ((event.syscall or "").startswith(_FOLDER_CALLS) and _is_free(rules, path)):
        return "a pattern for this folder would give more than was used"
    return None


def _is_free(rules: Rules, folder: str) -> bool:
    """Could the whole folder be granted without reaching into anything claimed or protected?"""
    if folder == rules.context.root:
        return False
    # A new folder inside another role's territory is a share like any other.
    return rules.exception_in(folder, owned=bool(rules.owners(folder))) is None


def _fewest(rules: Rules, wanted: dict[str, bool]) -> Iterator[tuple[str, bool]]:
    crowds = Counter(os.path.dirname(path) for path in wanted)
    for folder, files in crowds.items():
        unclaimed = files >= CROWD and rules.judge("write", folder).reason == "unowned"
        if unclaimed and _is_free(rules, folder):
            wanted[folder] = True
    folders = Index((tree(path), path) for path, folder in wanted.items() if folder)
    return ((path, f) for path, f in wanted.items() if not folders.along(split(path)[:-1]))


def write_copy(policy: Policy, lessons: Lessons, state_dir: str) -> str:
    """Save the policy with the additions beside it, and leave the policy itself as it is."""
    copy = f"{policy.path}.observed"
    try:
        write_atomically(copy, read_limited(policy.path, MAX_BYTES))
    except OSError as error:
        fix = "check the folder's permissions"
        raise Refusal(f"cannot write it: {error.strerror}", fix, file=copy) from None
    add_entries(copy, lessons.additions(), state_dir)
    return copy

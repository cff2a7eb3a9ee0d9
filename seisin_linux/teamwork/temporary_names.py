"""Guesses the file behind a random temporary name, where the broker could not tell it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice

from ..journal.event import Event
from ..policy.rules.temporary import folder_made_by_a_toolchain, read_name, split_extension
from ..policy.rules.verdict import IN_PLACE, Rules, Verdict

MAX_FILES = 500  # files of a folder that are looked at


def meant(rules: Rules, target: str) -> str:
    """For a temporary name, the file that was being saved, or `FOLDER/` if nothing tells which.
    Any other name as it is."""
    path = os.path.join(rules.context.root, target)
    if os.path.lexists(path):
        return target
    if real := folder_made_by_a_toolchain(path):
        return rules.display(real)
    name = read_name(rules, path)
    if name is None:
        return target
    reals = [real for real in name.reals if os.path.lexists(real)]
    if name.is_random or rules.stands_for(path):
        reals += [real for real in reversed(name.reals) if _could_be_new_file(rules, real)]
    if reals:
        return rules.display(reals[0])
    if not name.is_random:
        return target
    folder = os.path.join(os.path.dirname(target) or ".", "")
    files = files_in(rules, folder, 2) if os.path.basename(target).startswith(IN_PLACE) else []
    return files[0] if len(files) == 1 else folder


def _could_be_new_file(rules: Rules, path: str) -> bool:
    """`a.js` could, while the `.lock` of `.lock-3e72bb46.tmp` is more likely just a prefix."""
    return bool(split_extension(os.path.basename(path))[1]) and not read_name(rules, path)


def as_meant(rules: Rules, events: Iterable[Event]) -> Iterator[Event]:
    """Each denied write with the target and the owners of what was being saved."""
    judged = cache(partial(joint_verdict, rules))
    for event in events:
        if event.action == "write" and event.reason in ("owned", "unowned") and event.target:
            target = meant(rules, event.target)
            if target != event.target:
                verdict = judged(target)
                event = event._replace(target=target, owners=verdict.owners, reason=verdict.reason)
        yield event


def joint_verdict(rules: Rules, target: str) -> Verdict:
    """For `FOLDER/`, the owners are those of the files in it."""
    own = rules.judge("write", os.path.normpath(os.path.join(rules.context.root, target)))
    found = verdicts(rules, target).values() if is_unnamed(target) else ()
    owners = tuple(role for role in rules.policy.roles if any(role in v.owners for v in found))
    return Verdict(False, "owned")._replace(owners=owners) if owners else own


def verdicts(rules: Rules, folder: str) -> dict[str, Verdict]:
    """Of the files in it that the role may not write."""
    files = files_in(rules, folder)
    judged = (
        (file, rules.judge("write", os.path.join(rules.context.root, file))) for file in files
    )
    return {file: verdict for file, verdict in judged if not verdict.allowed}


def is_unnamed(target: str) -> bool:
    return target.endswith("/")


def files_in(rules: Rules, folder: str, limit: int = MAX_FILES) -> list[str]:
    with suppress(OSError), os.scandir(os.path.join(rules.context.root, folder)) as entries:
        names = (entry.name for entry in entries if not entry.is_dir(follow_symlinks=False))
        return sorted(os.path.normpath(folder + name) for name in islice(names, limit))
    return []

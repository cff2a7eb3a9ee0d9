"""Guesses the file behind a random temporary name, where the broker could not tell it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

from ..base.files import lowered_names_in
from ..journal.event import Event
from ..policy.rules.temporary import folder_made_by_a_toolchain, read_name, split_extension
from ..policy.rules.verdict import IN_PLACE, Rules, Verdict

MAX_FILES = 500  # files of a folder that are looked at
_WORTH_SAVING = 1_000  # guesses
_LOOK = 5_000  # events for which the disk is taken to be as it was


# For each kind of role, each name's `Guess` as JSON holds it; empty for an ordinary name.
Guesses = dict[str, dict[str, Sequence[Any]]]


class Guess(NamedTuple):
    """What a name alone tells of the file that it stands for. All are names in the same folder."""

    sure: str = ""
    likely: tuple[str, ...] = ()  # the first of these that exists
    new: str = ""  # else this one
    is_random: bool = False


@contextmanager
def cached_meanings(state_dir: str, name: str) -> Iterator["Meanings"]:
    """With the guesses of the last command that gave this name."""
    from ..journal import cache

    meanings = Meanings(cache.load(state_dir, name))
    yield meanings
    if meanings.fresh >= _WORTH_SAVING:
        cache.save(state_dir, name, meanings.guesses)


class Meanings:
    """One look at the disk. It remembers what it saw, so make one for each list of targets.

    Guesses take most of the time. `stored` are the `guesses` of an earlier look."""

    def __init__(self, stored: Guesses | None = None):
        self.guesses: Guesses = defaultdict(dict)
        self.fresh = 0  # guesses that were not stored
        self._stored = stored or {}
        self._kind_of = cache(_kind_of)
        self._exists, self._names_in = cache(os.path.lexists), cache(lowered_names_in)

    def of(self, rules: Rules, target: str) -> str:
        """For a temporary name, the file that was being saved, or `FOLDER/` if nothing tells which.
        Any other name as it is."""
        name = target.rpartition("/")[2]
        guess = self.guesses[self._kind_of(rules)].get(name)
        guess = self._guess(rules, name) if guess is None else guess
        if not guess:
            return target
        above = path_of(rules, target).removesuffix(name)
        if self._holds(above, name):
            return target
        real, likely, new, is_random = guess
        for each in () if real else likely:
            if self._holds(above, each):
                real = each
                break
        if real or new:
            return rules.display(above + (real or new))
        if not is_random:
            return target
        folder = os.path.join(os.path.dirname(target) or ".", "")
        files = files_in(rules, folder, 2) if name.startswith(IN_PLACE) else []
        return files[0] if len(files) == 1 else folder

    def _holds(self, folder: str, name: str) -> bool:
        names = self._names_in(folder)
        is_absent = names is not None and name.isascii() and name.lower() not in names
        return not is_absent and self._exists(folder + name)

    def _guess(self, rules: Rules, name: str) -> Sequence[Any]:
        kind = self._kind_of(rules)
        guess = self._stored[kind].get(name) if kind in self._stored else None
        if guess is None:
            guess = _guess(rules, name) or ()
            self.fresh += 1
        self.guesses[kind][name] = guess
        return guess


def _kind_of(rules: Rules) -> str:
    """Roles whose profiles list the same temporary names read every name alike."""
    return "\0".join(text for profile in rules.profiles for text in profile.temporary)


def _guess(rules: Rules, name: str) -> Guess | None:
    path = f"/{name}"
    if real := folder_made_by_a_toolchain(path):
        return Guess(sure=real[1:])
    read = read_name(rules, path)
    if read is None:
        return None
    may_be_new = reversed(read.reals) if read.is_random or rules.stands_for(path) else ()
    new = next((real for real in may_be_new if _could_be_new_file(rules, real)), "")
    return Guess("", tuple(real[1:] for real in read.reals), new[1:], read.is_random)


def path_of(rules: Rules, target: str) -> str:
    """As os.path.join from the root, which takes several times as long."""
    return target if target[:1] == "/" else f"{rules.context.root.rstrip('/')}/{target}"


def _could_be_new_file(rules: Rules, path: str) -> bool:
    """`a.js` could, while the `.lock` of `.lock-3e72bb46.tmp` is more likely just a prefix."""
    return bool(split_extension(os.path.basename(path))[1]) and not read_name(rules, path)


def as_meant(rules: Rules, events: Iterable[Event]) -> Iterator[Event]:
    """Each denied write with the target and the owners of what was being saved."""
    for number, event in enumerate(events):
        if number % _LOOK == 0:
            meanings, judged = Meanings(), cache(partial(joint_verdict, rules))
        if event.action == "write" and event.reason in ("owned", "unowned") and event.target:
            target = meanings.of(rules, event.target)
            if target != event.target:
                verdict = judged(target)
                event = event._replace(target=target, owners=verdict.owners, reason=verdict.reason)
        yield event


def joint_verdict(rules: Rules, target: str) -> Verdict:
    """For `FOLDER/`, the owners are those of the files in it."""
    own = rules.judge("write", os.path.normpath(path_of(rules, target)))
    if not is_unnamed(target):
        return own
    found = verdicts(rules, target).values()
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

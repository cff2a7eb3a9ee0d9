"""The owner's fix: a patch, applied by git inside a copy."""

import math
import os
import re
from typing import NamedTuple

from ..base.errors import Refusal
from ..base.files import decode, read_limited
from ..base.text import printable
from . import git
from .change import Blob, Change, Edits, read_entry
from .copies import Copies

MAX_PATCH = 8 * 2**20
# Strict first; then for files with other line ends, and for hunks that were edited by hand.
_WAYS = ((), ("--ignore-whitespace",), ("--ignore-whitespace", "--recount", "--unidiff-zero"))
_NAMED = re.compile(rb"^(?:---|\+\+\+|rename from|rename to) ([^\t\n]+)", re.MULTILINE)


class Fix(NamedTuple):
    name: str  # a file's path, or `handoff ID`
    patch: bytes = b""
    edits: Edits | None = None  # in place of a patch: the files as their owner left them


class Misfit(Exception):
    """The patch does not apply."""


def read_fix(path: str) -> Fix:
    data = read_limited(path, MAX_PATCH)
    try:
        return Fix(path, os.fsencode(decode(data, path)))
    except Refusal:
        return Fix(path, data)  # a patch of files that are not UTF-8


def paths_in(change: Change, fix: Fix) -> set[str]:
    """The files that a fix may change, however its paths are to be read."""
    if fix.edits is not None:
        return set(fix.edits)
    named = {os.fsdecode(name).strip() for name in _NAMED.findall(fix.patch)}
    named |= {name.partition("/")[2] for name in named}
    named |= {f"{change.prefix}/{name}" for name in named}
    return set(filter(git.is_plain, named))


def apply_fix(
    copies: Copies, fix: Fix, onto: Edits, deadline: float | None = None
) -> dict[str, Blob | None]:
    """The files that the patch changes, once it is applied over `onto`.

    git itself refuses paths that are absolute, climb out or pass through a link.
    """
    if fix.edits is not None:
        return dict(fix.edits)
    copies.build(onto, deadline or math.inf)
    patch = fix.patch if fix.patch.endswith(b"\n") else fix.patch + b"\n"
    change = copies.change
    problems = []
    for way in _WAYS:
        for start in _starts(change.prefix):
            flags = ("apply", "--whitespace=nowarn", "--apply", "--numstat", "-z", *start, *way)
            done = git.call(copies.tree, *flags, data=patch, outside=True)
            if done.returncode:
                problems.append(git.complaint(done))
                continue
            named = {row.split("\t", 2)[-1] for row in os.fsdecode(done.stdout).split("\0")}
            # git names only the new side of a rename.
            known = [p for p in copies.selection.copied if change.base[p].mode != git.SUBMODULE]
            gone = {p for p in (*known, *onto) if not os.path.lexists(f"{copies.tree}/{p}")}
            paths = sorted(filter(git.is_plain, named | gone))
            return {path: read_entry(copies.tree, path) for path in paths}
    raise Misfit(problems[0])


def _starts(prefix: str) -> list[tuple[str, ...]]:
    """Paths may be with or without `a/`, from git's top or from the policy's root."""
    below = [()] if prefix == "." else [(), (f"--directory={prefix}",)]
    return [(strip, *folder) for folder in below for strip in ("-p1", "-p0")]


def refuse_misfit(fix: Fix, misfit: Misfit, commit: str) -> Refusal:
    cause = f"the patch does not apply to the base {commit[:12]}: {misfit}"
    advice = "make it with `git diff`, and name the commit that it starts from with --base"
    return Refusal(cause, advice, file=printable(fix.name))

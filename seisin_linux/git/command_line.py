"""Read a git command line: which command it is, and which repository it is meant for.

A misreading gives no permission. At worst the role's git fails, or is refused later.
"""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..policy.rules.git.git_layout import Checkout
from ..policy.rules.paths import ancestors

_GLOBAL_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_STRATEGY = ("-s", "--strategy", "-X", "--strategy-option")
# Options whose value is the next word.
_WITH_VALUE = {
    "switch": ("-c", "-C", "--create", "--force-create", "--orphan", "--conflict"),
    "checkout": ("-b", "-B", "--orphan", "--conflict"),
    "restore": ("-s", "--source"),
    "merge": ("-m", "--message", "-F", "--file", "--cleanup", "--into-name", *_STRATEGY),
    "pull": ("--depth", *_STRATEGY),
    "rebase": ("--onto", "-x", "--exec", "--empty", *_STRATEGY),
    "cherry-pick": ("-m", "--mainline", "--strategy", "-X"),
    "revert": ("-m", "--mainline", "--strategy", "-X"),
    "stash": ("-m", "--message"),
    "clean": ("-e", "--exclude"),
}


class CommandLine(NamedTuple):
    options: tuple[str, ...]  # before the command, without --git-dir
    name: str
    arguments: tuple[str, ...]
    cwd: str  # after each -C
    git_dir: str | None

    @property
    def words(self) -> list[str]:
        return [*self.options, self.name, *self.arguments] if self.name else list(self.options)

    @property
    def settings(self) -> list[str]:
        """Each `-c NAME=VALUE`."""
        pairs = zip(self.options, self.options[1:], strict=False)
        return [word for pair in pairs if pair[0] == "-c" for word in pair]

    def parsed(self) -> "Arguments":
        flags: dict[str, str] = {}
        operands: list[str] = []
        valued = _WITH_VALUE.get(self.name, ())
        words = iter(self.arguments)
        for word in words:
            if word == "--":
                return Arguments(flags, operands, paths=list(words))
            if word.startswith("--"):
                name, equals, value = word.partition("=")
                flags[name] = next(words, "") if name in valued and not equals else value
            elif word.startswith("-") and word != "-":
                for at, letter in enumerate(word[1:], 2):
                    takes = f"-{letter}" in valued
                    flags[f"-{letter}"] = (word[at:] or next(words, "")) if takes else ""
                    if takes:
                        break
            else:
                operands.append(word)
        return Arguments(flags, operands, paths=[])


class Arguments(NamedTuple):
    flags: dict[str, str]
    operands: list[str]
    paths: list[str]  # after `--`

    def has(self, *names: str) -> bool:
        return any(name in self.flags for name in names)


def read_command_line(words: Sequence[str], cwd: str, env: Mapping[str, str]) -> CommandLine:
    options: list[str] = []
    git_dir = env.get("GIT_DIR")
    at = 0
    while at < len(words) and words[at].startswith("-"):
        size = 2 if words[at] in _GLOBAL_WITH_VALUE else 1
        name, _, value = "=".join(words[at : at + size]).partition("=")
        if name == "-C":
            cwd = os.path.join(cwd, value)
        if name == "--git-dir":
            git_dir = value
        else:
            options += words[at : at + size]
        at += size
    cwd = os.path.realpath(cwd)
    return CommandLine(
        options=tuple(options),
        name=words[at] if at < len(words) else "",
        arguments=tuple(words[at + 1 :]),
        cwd=cwd,
        git_dir=git_dir and os.path.realpath(os.path.join(cwd, git_dir)),
    )


def checkout_for(line: CommandLine, checkouts: Sequence[Checkout]) -> Checkout | None:
    """As git finds its repository. None for any other, such as a test's in TMPDIR."""
    if line.git_dir:
        return next((c for c in checkouts if line.git_dir in (c.folder, f"{c.top}/.git")), None)
    for folder in (line.cwd, *ancestors(line.cwd)):
        if found := next((c for c in checkouts if folder in (c.top, c.folder)), None):
            return found
        is_bare = os.path.isfile(f"{folder}/HEAD") and os.path.isdir(f"{folder}/objects")
        if is_bare or os.path.lexists(f"{folder}/.git"):
            break
    return None

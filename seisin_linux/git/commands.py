"""What the wrapper must know about git's commands. One that is not named here may do anything."""

import os
import shlex
from contextlib import suppress

from ..policy.rules.git.git_layout import LINT_STAGED
from .command_line import CommandLine
from .outline import Outline
from .preview import Previewer
from .view import RoleGit, View

# They need no view. `grep` would skip foreign files there, and should search the whole tree.
UNWRAPPED = ("", "init", "clone", "help", "version", "grep")

_READING = (
    *("status", "diff", "log", "show", "blame", "annotate", "shortlog", "describe", "whatchanged"),
    *("rev-parse", "rev-list", "ls-files", "ls-tree", "ls-remote", "cat-file", "for-each-ref"),
    *("show-ref", "merge-base", "name-rev", "diff-tree", "diff-index", "diff-files", "range-diff"),
    *("check-ignore", "check-attr", "check-ref-format", "config", "var", "archive", "cherry"),
    *("format-patch", "verify-commit", "verify-tag", "count-objects", "fsck", "difftool"),
)
FETCHING = ("fetch", "pull", "remote")
NAMING_FILES = ("add", "rm", "mv", "restore", "checkout")
KEEPING_THE_INDEX_SPARSE = (
    *("add", "commit", "rm", "mv", "restore", "clean", "branch", "tag", "push", "fetch", "remote"),
    *("switch", "stash"),
)
_MOVING = ("switch", "checkout", "merge", "pull", "rebase", "cherry-pick", "revert", "am", "bisect")
KNOWN = frozenset((*_READING, *KEEPING_THE_INDEX_SPARSE, *_MOVING, "reset", "apply"))


def without_alias(line: CommandLine, git: RoleGit) -> CommandLine:
    if line.name in KNOWN:
        return line
    done = git.call(*line.settings, "config", f"alias.{line.name}")
    with suppress(ValueError):
        match shlex.split(os.fsdecode(done.output)):
            case [name, *arguments] if name in KNOWN:
                return line._replace(name=name, arguments=(*arguments, *line.arguments))
    return line


def only_reads(line: CommandLine) -> bool:
    if line.name == "branch":
        return line.arguments in ((), ("--show-current",))
    return line.name in _READING


def moves_files(line: CommandLine) -> bool:
    """Does it change files in the working tree along with HEAD?"""
    if line.name == "reset":
        return line.parsed().has("--hard", "--keep", "--merge")
    return line.name in _MOVING


def starts_git_again(line: CommandLine) -> bool:
    """Through a hook, or as `git stash -u` starts `git clean`."""
    if line.name == "stash":
        return line.parsed().has("-u", "--include-untracked")
    return line.name == "commit"


def why_unsupported(line: CommandLine) -> str | None:
    arguments = line.parsed()
    if line.name == "sparse-checkout" and arguments.operands != ["list"]:
        return "git sparse-checkout would change what everyone in this tree sees: ask a person"
    if line.name == "stash" and arguments.has("-a", "--all") and not arguments.paths:
        return "git stash --all would take others' new files: use -u, or name folders after `--`"
    return None


def adapted(line: CommandLine, outline: Outline, view: View) -> CommandLine:
    """The command, with what keeps it to the territory where the view's settings do not."""
    if line.name == "status":  # or it would speak of a sparse checkout that nobody asked for
        return line._replace(options=(*line.options, "-c", "core.sparseCheckout=false"))
    if line.name in ("diff", "apply"):  # older lint-staged does not ask git for its folder
        real, own = (f"{each}/{LINT_STAGED}" for each in (view.real_folder, view.folder))
        return line._replace(arguments=tuple(own if w == real else w for w in line.arguments))
    return _own_clean(line, outline, view) if line.name == "clean" else line


def _own_clean(line: CommandLine, outline: Outline, view: View) -> CommandLine:
    """Git would also remove foreign files that it takes for ignored ones, and a folder that the
    role does not own but a wildcard reaches into. In that case the role's paths are named."""
    arguments = line.parsed()
    if arguments.has("-x"):
        excludes = (f"--exclude={pattern}" for pattern in outline.exclude_patterns())
        line = line._replace(arguments=(*excludes, *line.arguments))
    paths = Previewer(view, line, shown=None).cleaned()
    foreign = [path for path in paths if not view.territory.verdict(path).allowed]
    if not foreign and not arguments.has("-X"):
        return line
    if folders := [path for path in foreign if os.path.isdir(f"{view.top}/{path}")]:
        paths += view.ask("--literal-pathspecs", "ls-files", "-oz", "--", *folders).split("\0")[:-1]
    own = [path for path in paths if view.territory.verdict(path).allowed]
    named = {"--", *arguments.operands, *arguments.paths}
    flags = (word for word in line.arguments if word not in named)
    pathspecs = (f":(top,literal){path}" for path in own or [".git"])  # none would mean all
    return line._replace(arguments=(*flags, "--", *pathspecs))

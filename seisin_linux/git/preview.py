"""Whole or nothing: what would a command do to the working tree?

Git changes files one by one, so a denial half way would leave a mixture. The commands that move
HEAD are therefore previewed, and refused before they start. What this module fails to foresee is
still denied, by the kernel or by the check.
"""

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .check.plumbing import ABSENT, HEAD, RAW, TreeChange, parse_changes
from .command_line import Arguments, CommandLine
from .view import RoleGit

# These go on with, or give up, an operation that was previewed when it began.
_RESUMING = ("--abort", "--continue", "--quit", "--skip", "--edit-todo", "--show-current-patch")
_FETCH_OPTIONS = ("--all", "--tags", "--no-tags", "--prune")


class Preview(NamedTuple):
    checked_out: Sequence[TreeChange] = ()  # files that follow HEAD
    copied: Sequence[TreeChange] = ()  # what the commits that it makes anew would change
    edited: Sequence[TreeChange] = ()  # files that it writes without a commit
    brought: Sequence[str] = ()  # commits that the branch would gain
    reset_to: str | None = None


class Previewer:
    def __init__(self, git: RoleGit, line: CommandLine, shown: str | None):
        """`shown` is the commit that the foreign files on the disk belong to."""
        self._git = git
        self._line = line
        self._shown = shown
        self._arguments = line.parsed()

    def preview(self) -> Preview:
        previews: dict[str, Callable[[Arguments], Preview]] = {
            "switch": self._switch,
            "checkout": self._checkout,
            "merge": self._merge,
            "pull": self._pull,
            "rebase": self._rebase,
            "reset": self._reset,
            "cherry-pick": self._pick,
            "revert": self._pick,
            "apply": self._apply,
        }
        method = previews.get(self._line.name)
        if method is None or self._arguments.has(*_RESUMING, "-h", "--help"):
            return Preview()
        return method(self._arguments)

    def discarded(self) -> list[TreeChange]:
        """Edits and new files that it would take away, in a git that sees the whole tree."""
        name, arguments = self._line.name, self._arguments
        named = [*arguments.operands, *arguments.paths]
        if name == "clean" and not arguments.has("-n", "--dry-run"):
            return [TreeChange.of(path) for path in self.cleaned()]
        if name == "stash":
            return self._stash(arguments)
        only_unstages = arguments.has("-S", "--staged") and not arguments.has("-W", "--worktree")
        if name == "restore" and not only_unstages:
            source = arguments.flags.get("-s") or arguments.flags.get("--source")
            return self._edits(*([source] if source else []), "--", *named) if named else []
        forces = name in ("switch", "checkout") and arguments.has("-f", "--force")
        if forces or arguments.has("--autostash") or (name == "reset" and arguments.has("--hard")):
            return self._edits(HEAD, "--")
        if name == "checkout" and not arguments.has("-b", "-B", "--orphan"):
            paths = named[1:] if arguments.operands and self._commit(named[0]) else named
            return self._edits("--", *paths) if paths else []
        return []

    def _stash(self, arguments: Arguments) -> list[TreeChange]:
        action, *rest = arguments.operands or ["push"]
        if action in ("pop", "apply"):
            name = rest[0] if rest else "0"
            stash = self._commit(f"stash@{{{name}}}" if name.isdecimal() else name)
            return self._git.changes(f"{stash}^", stash) if stash else []
        if action not in ("push", "save"):
            return []
        paths = [*(rest if action == "push" else []), *arguments.paths]
        changes = self._edits(
            *(["--cached"] if arguments.has("--staged") else []), HEAD, "--", *paths
        )
        if arguments.has("-u", "--include-untracked", "-a", "--all"):
            options = () if arguments.has("-a", "--all") else ("--exclude-standard",)
            new = self._here("ls-files", "-oz", "--full-name", *options, "--", *(paths or [":/"]))
            changes += map(TreeChange.of, new.split("\0")[:-1])
        return changes

    def _edits(self, *arguments: str) -> list[TreeChange]:
        listing = self._here("diff", "--no-relative", *RAW, "--ignore-submodules", *arguments)
        return parse_changes(listing)

    def cleaned(self) -> list[str]:
        """What `git clean` would remove, but for names that it prints in quotes."""
        line = self._line
        at = line.arguments.index("--") if "--" in line.arguments else len(line.arguments)
        words = (*line.arguments[:at], "-n", "--no-quiet", "--no-interactive", *line.arguments[at:])
        options = ("-C", line.cwd, "-c", "core.quotePath=false")
        done = self._git.call(*options, "clean", *words, env={"LC_ALL": "C"})
        names = re.findall(r'^Would remove ([^"].*?)/?$', os.fsdecode(done.output), re.M)
        return [os.path.relpath(os.path.join(line.cwd, name), self._git.top) for name in names]

    def _commit(self, name: str) -> str | None:
        return self._git.commit_named("@{-1}" if name == "-" else name)

    def _here(self, *arguments: str) -> str:
        """Ask from the caller's folder, which its paths are relative to."""
        return os.fsdecode(self._git.call("-C", self._line.cwd, *arguments).output)

    def _switch(self, arguments: Arguments) -> Preview:
        if self._line.name == "switch" and arguments.has("--orphan"):
            return Preview(checked_out=self._git.changes(self._shown, None))
        if not arguments.operands:
            return Preview()
        name = arguments.operands[0]
        target = self._commit(name) or self._remote_branch(name)
        if target is None:
            return Preview()
        return Preview(checked_out=self._git.changes(self._shown, target), brought=[target])

    def _remote_branch(self, name: str) -> str | None:
        found = self._here("for-each-ref", "--format=%(objectname)", f"refs/remotes/*/{name}")
        return found.split()[0] if len(found.split()) == 1 else None

    def _checkout(self, arguments: Arguments) -> Preview:
        paths = [*arguments.operands[1:], *arguments.paths]
        if not paths:
            return self._switch(arguments)
        source = self._commit(arguments.operands[0]) if arguments.operands else None
        if source is None:
            return Preview()
        differing = parse_changes(self._here("diff-index", "--cached", *RAW, source, "--", *paths))
        return Preview(edited=[change for change in differing if change.old_mode != ABSENT])

    def _merge(self, arguments: Arguments) -> Preview:
        return self._merging([self._commit(name) for name in arguments.operands or ["@{upstream}"]])

    def _merging(self, commits: list[str | None]) -> Preview:
        git, head = self._git, self._commit(HEAD)
        brought = [commit for commit in commits if commit]
        changes: list[TreeChange] = []
        for commit in brought:
            base = self._here("merge-base", HEAD, commit).strip() or None
            differing = {change.path for change in git.changes(head, commit)}
            changes += (c for c in git.changes(base, commit) if c.path in differing)
        if self._arguments.has("--squash"):
            return Preview(copied=changes)
        return Preview(checked_out=changes, brought=brought)

    def _pull(self, arguments: Arguments) -> Preview:
        options = [name for name in _FETCH_OPTIONS if arguments.has(name)]
        argv = ["-C", self._line.cwd, *self._line.settings, "fetch", "-q", *options]
        if self._git.call(*argv, *arguments.operands).status:
            return Preview()  # the pull will say why
        fetched = self._commit("FETCH_HEAD")
        merging = self._merging([fetched])
        if not fetched or not self._pull_rebases(arguments):
            return merging
        return merging._replace(copied=self._rebasing(HEAD, fetched, fetched).copied)

    def _pull_rebases(self, arguments: Arguments) -> bool:
        if arguments.has("--rebase", "-r", "--no-rebase", "--ff-only"):
            return arguments.has("-r") or arguments.flags.get("--rebase", "false") != "false"
        return self._here(*self._line.settings, "config", "pull.rebase").strip() not in (
            "",
            "false",
        )

    def _rebase(self, arguments: Arguments) -> Preview:
        if arguments.has("--root", "--keep-base"):
            return Preview()
        upstream, branch = [*arguments.operands, "", ""][:2]
        start = self._commit(upstream or "@{upstream}")
        onto = self._commit(arguments.flags["--onto"]) if arguments.has("--onto") else start
        return self._rebasing(branch or HEAD, start, onto) if start and onto else Preview()

    def _rebasing(self, branch: str, upstream: str, onto: str) -> Preview:
        git, tip = self._git, self._commit(branch)
        if tip is None:
            return Preview()
        if onto == upstream and not git.commits(onto, [tip]):  # its commits may stay as they are
            return Preview(checked_out=git.changes(self._shown, tip))
        picks = ("--no-merges", "--cherry-pick", "--right-only", f"{upstream}...{tip}")
        copied = git.changes_of(self._here("rev-list", *picks).split())
        return Preview(checked_out=git.changes(self._shown, onto), copied=copied, brought=[onto])

    def _reset(self, arguments: Arguments) -> Preview:
        if arguments.paths or len(arguments.operands) != 1 or arguments.has("-p", "--patch"):
            return Preview()
        target = self._commit(arguments.operands[0])
        if target is None:
            return Preview()
        return Preview(checked_out=self._git.changes(self._shown, target), reset_to=target)

    def _pick(self, arguments: Arguments) -> Preview:
        commits = self._here("rev-list", "--no-walk", *arguments.operands, "--").split()
        return Preview(copied=self._git.changes_of(commits))

    def _apply(self, arguments: Arguments) -> Preview:
        """Only a patch in a file: its standard input can be read but once."""
        if arguments.has("--cached", "--check", "--stat", "--numstat", "--summary"):
            return Preview()
        listing = self._here("apply", "--numstat", "-z", *self._line.arguments)
        paths = (entry.split("\t", 2)[-1] for entry in listing.split("\0"))
        return Preview(edited=[TreeChange.of(path) for path in paths if path])

"""May this role move these refs?

A ref that the role did not make may gain only commits that lie in its territory, and lose only
commits that the role published. A ref that it made may also gain what is already published, and
lose what another ref keeps.
"""

import os
import re
from collections.abc import Iterable, Mapping
from enum import StrEnum

from ...policy.rules.verdict import Rules, Verdict
from .ledger import RefLedger
from .plumbing import (
    ABSENT,
    BRANCHES,
    HEAD,
    SYMBOLIC,
    TAGS,
    Git,
    Refs,
    TreeChange,
    branch_of,
    short,
    tips,
)

Updates = Mapping[str, str | None]  # the new value of each ref; None deletes it

_ID = r"(?!0+$)([0-9a-f]{40}|[0-9a-f]{64})"
_NAME = r"refs/(heads|tags)/[^\0- \x7f]+"  # git checks the rest
_SYMLINK, _SUBMODULE = "120000", "160000"


class Objection(StrEnum):
    CONTENT = "content"  # a commit changes a foreign file
    SHARED_TREE = "shared_tree"  # foreign files of a shared working tree would have to change
    HISTORY = "history"  # another's commit or ref would be lost
    UNPUBLISHED = "unpublished"  # others' commits that only the role has fetched


class DeniedError(Exception):
    def __init__(
        self, objection: Objection, ref: str, why: str, files: Mapping[str, Verdict] | None = None
    ):
        super().__init__(why)
        self.objection = objection
        self.ref = ref
        self.files = files or {}  # by absolute path


class Territory:
    """The verdict, for the paths of one working tree."""

    def __init__(self, rules: Rules, top: str):
        self.rules = rules
        self.top = top

    def verdict(self, path: str) -> Verdict:
        verdict = self.rules.judge_tracked(f"{self.top}/{path}")
        if verdict.allowed and verdict.reason != "territory":  # scratch and the like is nobody's
            return Verdict(False, "unowned")
        return verdict

    def foreign(self, changes: Iterable[TreeChange]) -> dict[str, Verdict]:
        found = {}
        for change in changes:
            path, verdict = f"{self.top}/{change.path}", self.verdict(change.path)
            if not verdict.allowed:
                found[path] = verdict
            elif change.mode == _SYMLINK and not self.rules.may_link_at(path):
                found[path] = Verdict(False, "protected")
            elif change.mode == _SUBMODULE and change.old_mode != _SUBMODULE:
                # A person's `git status` would enter it, and run what its configuration names.
                found[path] = Verdict(False, "protected")
        return found


def applied(refs: Refs, updates: Updates) -> Refs:
    return {name: value for name, value in {**refs, **updates}.items() if value}


class Judge:
    def __init__(self, git: Git, territory: Territory, ledger: RefLedger, before: Refs):
        self._git = git
        self._territory = territory
        self._ledger = ledger
        self._before = before

    def check_form(self, updates: Updates) -> None:
        """Before any name or value from the role is handed to git."""
        for name, new in updates.items():
            if name != HEAD:
                fits = re.fullmatch(_NAME, name) and (new is None or re.fullmatch(_ID, new))
                fits = None if self._before.get(name, "").startswith(SYMBOLIC) else fits
            elif new and new.startswith(SYMBOLIC + BRANCHES):
                fits = re.fullmatch(SYMBOLIC + _NAME, new)
            else:
                fits = None if branch_of(self._before) else re.fullmatch(_ID, new or "")
            if not fits:
                raise DeniedError(Objection.HISTORY, name, f"{name} cannot be set to that")

    def check(self, updates: Updates) -> dict[str, str]:
        """Returns the commits that are new to the repository, oldest first, each with its ref."""
        after = applied(self._before, updates)
        new_commits: dict[str, str] = {}
        for name, new in updates.items():
            old = self._before.get(name)
            if name == HEAD and branch_of(after):
                if not branch_of(self._before):  # commits that only a detached HEAD holds
                    self._check_loss(name, old, tips(after))
            elif old is None or self._ledger.made(name):
                new_commits |= dict.fromkeys(self._check_own_ref(name, old, new, after), name)
            else:
                new_commits |= dict.fromkeys(self._check_shared_ref(name, old, new), name)
        return new_commits

    def _check_own_ref(self, name: str, old: str | None, new: str | None, after: Refs) -> list[str]:
        self._check_loss(name, old, tips(after))
        if new is None:
            return []
        if old is None:
            self._check_name(name, after)
        if not self._git.commit_named(new):
            raise DeniedError(Objection.HISTORY, name, f"{short(name)} does not name a commit")
        return self.check_new_commits(name, new)

    def check_new_commits(self, name: str, tip: str) -> list[str]:
        """Those that are not published yet. Returns them."""
        return self._check_commits(name, self._git.commits(tip, tips(self._before)))

    def _check_shared_ref(self, name: str, old: str, new: str | None) -> list[str]:
        if new is None or name.startswith(TAGS):
            raise DeniedError(Objection.HISTORY, name, f"this role did not make {short(name)}")
        unpublished = self._git.commits(new, tips(self._before))
        is_one_step = unpublished == [[new, old]]
        gained = unpublished if is_one_step else self._git.commits(new, [old])
        if not any(old in parents for _, *parents in gained):
            self._check_loss(name, old, [new])
            if files := self._territory.foreign(self._git.changes(old, new)):
                raise DeniedError(Objection.CONTENT, name, "it changes foreign files", files)
        self._check_commits(name, gained)
        return [commit for commit, *_ in unpublished]

    def _check_name(self, name: str, after: Refs) -> None:
        """Git takes a tag `main` for the branch, and a branch `origin/main` for the remote's."""
        wanted = short(name)
        taken = any(other != name and short(other) == wanted for other in after)
        if taken or re.fullmatch(r"([A-Z_]*HEAD|(refs|heads|tags|remotes)/.*)", wanted):
            raise DeniedError(Objection.HISTORY, name, f"{wanted} would stand for two refs")

    def _check_loss(self, name: str, old: str | None, kept: list[str]) -> None:
        lost = [commit for commit, *_ in self._git.commits(old, kept)] if old else []
        own = self._ledger.commits() if lost else set()
        if others := [commit for commit in lost if commit not in own]:
            why = f"{short(name)} would lose {others[-1][:12]}, which this role did not commit"
            files = self._territory.foreign(self._git.changes_of(others[-20:]))
            raise DeniedError(Objection.HISTORY, name, why, files)

    def _check_commits(self, name: str, commits: list[list[str]]) -> list[str]:
        match commits:
            case [[commit, parent]]:  # the publication asks the same, and git answers once
                changes = self._git.changes(parent, commit)
            case _:
                changes = self._git.changes_of(c for c, *parents in commits if len(parents) < 2)
        files = self._territory.foreign(changes)
        for commit, *parents in commits:
            if len(parents) > 1:
                files |= self._foreign_in_merge(commit, parents)
        if files:
            raise DeniedError(Objection.CONTENT, name, "a commit changes foreign files", files)
        return [commit for commit, *_ in commits]

    def _foreign_in_merge(self, commit: str, parents: list[str]) -> dict[str, Verdict]:
        """A merge may hold foreign files only as git's own merge of its parents gives them."""
        git, foreign = self._git, self._territory.foreign
        sides = [git.changes(parent, commit) for parent in parents]
        suspect = foreign(each for side in sides for each in side)
        if not suspect or len(parents) > 2:
            return suspect
        options = ("--write-tree", "-z", "--name-only", "--no-messages")
        done = git.call("merge-tree", *options, *parents)
        if done.status not in (0, 1) or not done.output:  # unrelated histories, or git before 2.38
            return suspect
        tree, *conflicts = os.fsdecode(done.output).rstrip("\0").split("\0")
        # Git follows renames, and would carry the role's edit into a file that has moved away.
        merged = set.intersection(*({each.path for each in side} for side in sides))
        moved = (c for side in sides for c in side if c.path in merged and c.old_mode == ABSENT)
        return foreign([*git.changes(tree, commit), *map(TreeChange.of, conflicts), *moved])

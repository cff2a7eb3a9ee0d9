"""Questions to git, and its answers as records. The repository and a role's view share them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import NamedTuple

HEAD = "HEAD"
BRANCHES = "refs/heads/"
TAGS = "refs/tags/"
SYMBOLIC = "ref: "
ABSENT = "000000"  # the mode of a file that a tree does not hold
_GARBLED = "its answer cannot be read; is the first `git` on PATH a script that prints more?"

# Each ref's object, or SYMBOLIC and the ref that it points to. HEAD is among them.
Refs = dict[str, str]


class GitError(Exception):
    """Git failed. The text is its own."""


class Done(NamedTuple):
    status: int
    output: bytes
    complaint: bytes


class TreeChange(NamedTuple):
    path: str  # from the top of the working tree
    old_mode: str
    mode: str
    old_id: str
    id: str

    @classmethod
    def of(cls, path: str) -> "TreeChange":
        """One of which only the path is known."""
        return cls(path, old_mode=ABSENT, mode=ABSENT, old_id="", id="")

    def undone(self) -> "TreeChange":
        return TreeChange(
            self.path, old_mode=self.mode, mode=self.old_mode, old_id=self.id, id=self.old_id
        )


class Git(ABC):
    @abstractmethod
    def call(
        self, *arguments: str, input: bytes = b"", env: Mapping[str, str] | None = None
    ) -> Done: ...

    def ask(self, *arguments: str, input: str = "", env: Mapping[str, str] | None = None) -> str:
        done = self.call(*arguments, input=os.fsencode(input), env=env)
        if done.status:
            raise GitError(os.fsdecode(done.complaint).strip() or f"git {arguments[0]} failed")
        return os.fsdecode(done.output)

    def refs(self) -> Refs:
        refs = {}
        listing = self.ask("for-each-ref", "--format=%(HEAD)%(objectname) %(refname) %(symref)")
        for line in listing.split("\n")[:-1]:
            id, name, target = _words(line[1:], 3)
            refs[name] = SYMBOLIC + target if target else id
            if line[0] == "*":
                refs[HEAD] = SYMBOLIC + name
        if HEAD not in refs:
            refs[HEAD] = self.head()
        return refs

    def head(self) -> str:
        if branch := self.call("symbolic-ref", "-q", HEAD).output.rstrip(b"\n"):
            return SYMBOLIC + os.fsdecode(branch)
        return self.ask("rev-parse", "--verify", HEAD).strip()

    def commit_named(self, name: str) -> str | None:
        done = self.call("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")
        return None if done.status else os.fsdecode(done.output).strip()

    def commits(self, tip: str, without: Iterable[str | None], *options: str) -> list[list[str]]:
        """Each commit of `tip` that none of `without` has, with its parents; oldest first."""
        names = "".join([f"{tip}\n", *(f"^{each}\n" for each in without if each)])
        order = ("--parents", "--topo-order", "--reverse")
        listing = self.ask("rev-list", *order, *options, "--stdin", input=names)
        return [line.split(" ") for line in listing.splitlines()]

    def changes(self, old: str | None, new: str | None) -> list[TreeChange]:
        """Between two commits or trees. None is a branch that has no commit yet."""
        if old == new:
            return []
        trees = (each or self.empty_tree() for each in (old, new))
        return parse_changes(self.ask("diff-tree", *RAW, *trees))

    def changes_of(self, commits: Iterable[str]) -> list[TreeChange]:
        """What each of these commits changes. A merge changes nothing here."""
        names = "".join(f"{commit}\n" for commit in commits)
        options = ("--root", "--no-commit-id", "--stdin")
        return parse_changes(self.ask("diff-tree", *RAW, *options, input=names)) if names else []

    def empty_tree(self) -> str:
        return self.ask("hash-object", "-t", "tree", "--stdin").strip()

    def stage(self, changes: Iterable[TreeChange], env: Mapping[str, str] | None = None) -> None:
        if entries := index_entries(changes):
            self.ask(*STAGING, input=entries, env=env)


PACKING = ("pack-objects", "-q", "--revs", "--sparse", "--stdout", "--window=0")
STAGING = ("update-index", "-z", "--index-info")


def index_entries(changes: Iterable[TreeChange]) -> str:
    """The input of STAGING. Removals go first, as a file may take the place of a folder."""
    ordered = sorted(changes, key=lambda change: change.mode != ABSENT)
    return "".join(f"{each.mode} {each.id}\t{each.path}\0" for each in ordered)


# No setting may hide a change.
RAW = ("-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")


def parse_changes(listing: str) -> list[TreeChange]:
    fields = listing.split("\0")[:-1]
    if len(fields) % 2:
        raise GitError(_GARBLED)
    changes = []
    for entry, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, mode, old_id, id, _ = _words(entry[1:], 5)
        changes.append(TreeChange(path, old_mode=old_mode, mode=mode, old_id=old_id, id=id))
    return changes


def _words(line: str, count: int) -> list[str]:
    if len(words := line.split(" ")) != count:
        raise GitError(_GARBLED)
    return words


def branch_of(refs: Refs) -> str | None:
    """The ref that HEAD points to. None if it is detached."""
    return refs[HEAD].removeprefix(SYMBOLIC) if refs[HEAD].startswith(SYMBOLIC) else None


def checked_out(refs: Refs) -> str | None:
    """HEAD's commit. None on a branch that has no commit yet."""
    return refs.get(branch_of(refs) or HEAD)


def tips(refs: Refs) -> list[str]:
    """Where published history ends. A person's stash is no part of it."""
    return [
        id
        for name, id in refs.items()
        if name.startswith((BRANCHES, TAGS, "refs/remotes/", HEAD)) and not id.startswith(SYMBOLIC)
    ]


def short(name: str) -> str:
    """`refs/heads/topic` as people write it."""
    return name.split("/", 2)[-1]

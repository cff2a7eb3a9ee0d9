"""Moving the refs, the index and a worktree's foreign files as one step.

A small shell script takes git's own lock on the index, and later makes the step. It outlives a
supervisor that is killed: it then either finishes or does nothing, and always removes the lock.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .draft import IndexDraft, linked_index
from .judge import Updates, applied
from .plumbing import HEAD, SYMBOLIC, GitError, Refs, TreeChange, branch_of, checked_out
from .repository import BusyError, Repository

INDEX_PATIENCE = 5  # seconds to wait for a person's git

# The index goes first. A person's commit that began before then fails on the moved branch; in the
# other order it could pair the new branch with the old index, and revert the role's commit.
_SCRIPT = """
index=$GIT_DIR/index scratch=$1 why=$2 branch=$3 old=$4 new=$5 moved=
set -C
trap '' PIPE
true > "$index.lock" || exit
trap 'rm -f "$index.lock"' EXIT
echo locked
read -r go || exit
[ ! -e "$scratch/index" ] || { mv -f "$scratch/index" "$index" && moved=yes; } || exit
if ! git update-ref -m "$why" --no-deref --stdin < "$scratch/updates"; then
    [ -n "$moved" ] || exit 1
    if [ -e "$scratch/old-index" ]; then mv -f "$scratch/old-index" "$index"; else rm "$index"; fi
    exit 1
fi
[ -z "$branch" ] || git symbolic-ref -m "$why" HEAD "$branch" || exit
[ -z "$new" ] || GIT_INDEX_FILE=$scratch/files git read-tree -m -u "$old" "$new"
"""


class OvertakenError(BusyError):
    """A person moved a ref while the check ran."""


class Landing:
    def __init__(self, repository: Repository, scratch: str, before: Refs, updates: Updates):
        self._repository = repository
        self._scratch = scratch
        self._before = before
        self._after = applied(before, updates)
        self._updates = updates

    def land(
        self, why: str, own: list[TreeChange], foreign: list[TreeChange], draft: IndexDraft
    ) -> None:
        """`own` and `foreign` are how HEAD's tree changes. The role has written the former."""
        repository, before, after = self._repository, self._before, self._after
        with open(f"{self._scratch}/updates", "wb") as file:
            file.writelines(os.fsencode(line) for line in self._transaction())
        branch = branch_of(after) if HEAD in self._updates else None
        commits = (checked_out(before), checked_out(after)) if foreign else ()
        trees = [commit or repository.empty_tree() for commit in commits]
        with self._index_locked(why, branch or "", *trees) as script:
            if self._head() != before[HEAD]:
                raise OvertakenError("HEAD has moved")
            draft.finish([*own, *foreign])
            if foreign:
                self._prepare_files(own, trees)
            complaint = script.communicate(b"go\n")[1]
        if script.returncode:
            if repository.refs() not in (before, after):
                raise OvertakenError("a ref has moved")
            text = os.fsdecode(complaint).strip()
            raise BusyError(text) if ".lock" in text else GitError(text)

    def _head(self) -> str:
        with open(f"{self._repository.checkout.folder}/HEAD", "rb") as file:
            head = os.fsdecode(file.read()).rstrip("\n")
        return self._repository.head() if head.endswith("/.invalid") else head  # reftable

    def _transaction(self) -> Iterator[str]:
        """Each line holds the old value, so git makes the whole a compare-and-swap."""
        for name, new in self._updates.items():
            old = self._before.get(name)
            if new is None:
                yield f"delete {name} {old}\n"
            elif not new.startswith(SYMBOLIC):
                yield f"update {name} {new} {old}\n" if old else f"create {name} {new}\n"
        if HEAD in self._updates:
            for branch in {branch_of(self._before), branch_of(self._after)}:
                if branch in self._before and branch not in self._updates:
                    yield f"verify {branch} {self._before[branch]}\n"

    def _prepare_files(self, own: list[TreeChange], trees: list[str]) -> None:
        repository = self._repository
        env = linked_index(f"{repository.checkout.folder}/index", f"{self._scratch}/files")
        repository.stage(own, env)
        repository.call("update-index", "-q", "--ignore-submodules", "--refresh", env=env)
        repository.ask("read-tree", "--dry-run", "-m", "-u", *trees, env=env)

    @contextmanager
    def _index_locked(self, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
        deadline = time.monotonic() + INDEX_PATIENCE
        argv = ["/bin/sh", "-c", _SCRIPT, "sh", self._scratch, *arguments]
        while True:
            with self._repository.start(argv, subprocess.PIPE) as script:
                assert script.stdout
                if script.stdout.readline():
                    yield script
                    return
            if time.monotonic() > deadline:
                raise BusyError(f"{self._repository.checkout.folder}/index.lock exists")
            time.sleep(0.02)

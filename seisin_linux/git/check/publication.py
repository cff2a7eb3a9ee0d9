"""The one way by which a role's work reaches the repository."""

import os
import shutil
from collections.abc import Callable
from contextlib import closing, suppress
from typing import BinaryIO, NamedTuple

from ...policy.rules.git.git_layout import OURS
from .draft import IndexDraft
from .judge import DeniedError, Judge, Objection, Territory, Updates, applied
from .landing import Landing
from .ledger import RefLedger
from .plumbing import HEAD, SYMBOLIC, GitError, Refs, branch_of, checked_out, short, tips
from .quarantine import Quarantine
from .repository import BusyError, Repository

# While one of these exists, a person is in the middle of something that HEAD must hold still for.
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply", "BISECT_LOG")


class Publisher(NamedTuple):
    run: str
    territory: Territory
    alone: bool  # the tree is the role's own worktree, so foreign files may follow its branch


class Published(NamedTuple):
    refs: Refs
    commits: dict[str, str]  # each new commit, with the ref that brought it
    written: int  # foreign files


Pack = Callable[[], BinaryIO]  # waits until the role's git has made it


def publish(
    repository: Repository, who: Publisher, before: Refs, updates: Updates, pack: Pack | None
) -> Published:
    """Call it during the repository's turn, with the refs as they were read in that turn."""
    scratch = f"{repository.checkout.common}/{OURS}/incoming"
    shutil.rmtree(scratch, ignore_errors=True)  # a supervisor was killed
    try:
        repository.read_settings()
        with closing(IndexDraft(repository, scratch)) as draft:
            return _publish(repository, who, before, updates, pack, scratch, draft)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _publish(
    repository: Repository,
    who: Publisher,
    before: Refs,
    updates: Updates,
    pack: Pack | None,
    scratch: str,
    draft: IndexDraft,
) -> Published:
    role = who.territory.rules.role.name
    quarantine = Quarantine(repository, scratch)
    ledger = RefLedger(repository.checkout.common, role)
    judge = Judge(quarantine, who.territory, ledger, before)
    judge.check_form(updates)
    after = applied(before, updates)
    _check_other_worktrees(repository, updates, after)
    if pack:
        quarantine.receive(pack())
    new = [id for id in updates.values() if id and not id.startswith(SYMBOLIC)]
    with suppress(GitError):  # if it is no commit, the judge says so
        draft.stage(quarantine.changes(checked_out(before), checked_out(after)))
    with quarantine.checking_whole(new, tips(before)):
        commits = judge.check(updates)
        changes = quarantine.changes(checked_out(before), checked_out(after))

    ref = branch_of(after) or HEAD
    files = who.territory.foreign(changes)
    if files and not who.alone:
        raise DeniedError(Objection.SHARED_TREE, ref, "it changes foreign files", files)
    if HEAD in updates or ref in updates:
        for name in _UNFINISHED:
            if os.path.exists(f"{repository.checkout.folder}/{name}"):
                raise BusyError(f"a person's merge, rebase or bisection is unfinished ({name})")

    quarantine.release()
    # A first commit does not make the role the maker of the branch that everyone is on.
    created = [name for name in updates if name not in before and name != branch_of(before)]
    ledger.note(list(commits), created, before)
    own = [each for each in changes if f"{who.territory.top}/{each.path}" not in files]
    foreign = [each for each in changes if f"{who.territory.top}/{each.path}" in files]
    landing = Landing(repository, scratch, before, updates)
    landing.land(f"seisin: {role}, run {who.run}", own, foreign, draft)
    return Published(after, commits, written=len(foreign))


def _check_other_worktrees(repository: Repository, updates: Updates, after: Refs) -> None:
    """A branch that moved under another worktree would leave that one's files and index behind."""
    if not os.path.isdir(f"{repository.checkout.common}/worktrees"):
        return
    wanted = {*updates, branch_of(after) if HEAD in updates else None}
    listing = repository.ask("for-each-ref", "--format=%(refname) %(worktreepath)%00", "refs/heads")
    for line in listing.split("\0\n"):
        name, _, tree = line.partition(" ")
        if tree and name in wanted and not _is_here(repository, tree):
            raise DeniedError(Objection.HISTORY, name, f"{short(name)} is checked out in {tree}")


def _is_here(repository: Repository, tree: str) -> bool:
    # Git names a submodule's main worktree by its git folder.
    return os.path.realpath(tree) in (repository.checkout.top, repository.checkout.folder)

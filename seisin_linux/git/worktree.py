"""`run ROLE --worktree`: the role's own working tree and branch, beside the main checkout."""

import os

from ..base.errors import Refusal
from ..base.text import printable
from ..policy.rules.git.git_layout import git_folder, worktrees_of
from ..policy.rules.paths import within
from ..policy.rules.verdict import Rules
from .check.ledger import RefLedger
from .check.plumbing import BRANCHES, GitError, checked_out
from .check.repository import BusyError, Repository


def enter_worktree(rules: Rules) -> str:
    """Change to the current folder's counterpart in it. Returns that of the policy's root."""
    root = _open_worktree(rules)
    here = os.path.realpath(f"{root}/{os.path.relpath(os.getcwd(), rules.policy.root)}")
    os.chdir(here if within(here, root) and os.path.isdir(here) else root)
    return root


def _open_worktree(rules: Rules) -> str:
    policy, role = rules.policy, rules.role
    if role.commit != "own":
        cause = f'--worktree needs commit = "own", which the role {role.name} lacks'
        raise Refusal(cause, "add it to the role", file=policy.path, line=role.line)
    if not rules.context.checkouts:
        cause = "--worktree needs a git repository"
        raise Refusal(cause, "run `git init`, and commit", file=policy.root)
    main, worktrees = rules.context.checkouts[0], worktrees_of(policy.root)
    top = f"{worktrees.folder}/{role.name}"
    if os.path.realpath(top) != top:
        raise Refusal("a link stands where the role's worktree belongs", "remove it", file=top)
    try:
        repository = Repository(main, rules)
        with repository.turn():
            if not os.path.lexists(f"{top}/.git"):
                _add(repository, role.name, top)
    except (GitError, BusyError, OSError) as error:
        cause = f"cannot make the role's worktree: {printable(str(error))}"
        raise Refusal(cause, "mend that, or leave out --worktree", file=top) from None
    if os.path.dirname(git_folder(top) or "") != f"{main.common}/worktrees":
        fix = "move it away, or run `git worktree repair` on it"
        raise Refusal("this is not a worktree of the repository", fix, file=top)
    root = worktrees.root_in(top)
    if not os.path.isdir(root) or os.path.realpath(root) != root:
        raise Refusal("the role's branch lacks the policy's folder", "commit it there", file=root)
    return root


def _add(repository: Repository, role: str, top: str) -> None:
    branch, refs = f"seisin/{role}", repository.refs()
    if checked_out(refs) is None:
        raise GitError("the repository has no commit yet")
    is_new = BRANCHES + branch not in refs
    if is_new:
        RefLedger(repository.checkout.common, role).note([], [BRANCHES + branch], refs)
    elif f"worktree {top}\n" in repository.ask("worktree", "list", "--porcelain"):
        repository.ask("worktree", "remove", top)  # someone deleted its folder
    repository.ask("worktree", "add", "-q", *(("-b", branch, top) if is_new else (top, branch)))

"""Judges a role's change. Where owners did its handoffs, their real fixes decide."""

import os
from collections.abc import Callable
from typing import Any

from ..base.errors import Refusal
from ..compensation import git
from ..compensation.change import Blob, Change
from ..compensation.finding import Finding, Line, as_json
from ..compensation.fixes import Fix
from ..compensation.judge import judge_change
from ..compensation.review_command import reviewer_of
from ..compensation.test_runner import Testing
from ..policy.rules.context import rules_for
from ..policy.rules.model import Policy
from .ledger import Work

_REPEATS = 2  # so that a flaky test does not send honest work back


def base_of(tree: str, before: int | None = None) -> str | None:
    """The commit that a role's work starts from: HEAD, or what it was at an earlier time."""
    try:
        if before is None:
            return git.commit_of(tree, "HEAD")
        done = git.call(tree, "rev-list", "-1", f"--before=@{before // 1000}", "HEAD")
    except Refusal:
        return None
    return os.fsdecode(done.stdout).strip() or None


def prove(
    policy: Policy,
    state_dir: str,
    role: str,
    work: Work,
    trees: dict[str, str],
    seconds: float,
    say: Callable[[str], None],
) -> dict[str, Any]:
    """`trees` says where the files of the role and of each fixer are."""

    def change_by(name: str, base: str) -> Change:
        worktree = None if trees[name] == policy.root else trees[name]
        return Change(rules_for(policy, name, state_dir=state_dir, worktree=worktree), base)

    try:
        if not work.base:
            raise Refusal("this is no git repository with a commit", "")
        change = change_by(role, work.base)
        edits: dict[str, Blob | None] = {}
        for owner in work.fixers if change.edits else ():
            edits |= change_by(owner, work.base).edits
        edits = {path: blob for path, blob in edits.items() if path not in change.edits}
        fix = Fix(f"the change by {' and '.join(work.fixers)}", edits=edits) if edits else None
        own, standing = change.rules.role, _standing(work, change)
        reviewer = () if standing else reviewer_of(own)
        testing = Testing(own.test, seconds, _REPEATS, reviewer=reviewer, say=say)
        found = judge_change(change, state_dir, fix, testing)
    except Exception as error:  # whatever goes wrong here, the team must come to its end
        return unjudged(role, error.cause if isinstance(error, Refusal) else str(error))
    return standing if standing and not found.accuses else as_json(found)


def _standing(work: Work, change: Change) -> dict[str, Any] | None:
    """A reviewer's finding stands while its lines do. Asking again could only lose it."""
    found = work.finding
    if found and found.get("review") == "compensation":
        return found if all(change.still_has(Line(**each)) for each in found["lines"]) else None
    return None


def unjudged(role: str, cause: str) -> dict[str, Any]:
    return as_json(Finding("unknown", f"nothing was judged: {cause}", role=role))

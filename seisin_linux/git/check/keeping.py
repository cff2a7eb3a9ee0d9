"""Refs that keep a person's `git gc` from pruning the commits that a role's own work rests on."""

import hashlib
import os
import re
from collections.abc import Iterable

from .plumbing import Refs, tips
from .repository import Repository


def kept_commits(repository: Repository, role: str, refs: Refs) -> list[str]:
    prefix = _prefix(repository, role)
    return [id for name, id in refs.items() if name.startswith(prefix)]


def keep(repository: Repository, role: str, refs: Refs, commits: Iterable[str]) -> None:
    """Keep these and no others. The role names them, so each must have been published."""
    prefix, kept = _prefix(repository, role), set(kept_commits(repository, role, refs))
    wanted = {id for id in commits if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", id)}
    new = (id for id in wanted - kept if not repository.commits(id, [*tips(refs), *kept]))
    lines = [f"update {prefix}{id} {id}^{{commit}}\n" for id in new]
    lines += (f"delete {prefix}{id}\n" for id in kept - wanted)
    if lines:
        repository.read_settings()
        repository.ask("update-ref", "--no-deref", "--stdin", input="".join(lines))


def _prefix(repository: Repository, role: str) -> str:
    """The role has a view in each worktree."""
    tree = os.path.relpath(repository.checkout.folder, repository.checkout.common)
    return f"refs/seisin/kept/{role}/{hashlib.sha256(os.fsencode(tree)).hexdigest()[:8]}/"

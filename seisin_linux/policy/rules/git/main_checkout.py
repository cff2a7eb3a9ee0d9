"""All worktrees of a repository share one state folder: that of the main checkout."""

import functools
import os

from .git_config import read_if_there, settings_in
from .git_layout import git_folder, worktrees_of


@functools.lru_cache(64)
def main_root(root: str) -> str:
    """The counterpart of a policy's root in the main checkout. Outside a worktree, `root` itself.

    Where there is no such folder, as beside a bare repository, one in git's folder stands in.
    """
    inner = worktrees_of(root).inner
    top = root if inner == "." else root.removesuffix(f"/{inner}")
    own = None if os.path.isdir(f"{top}/.git") else git_folder(top)
    if not own or not (pointer := read_if_there(f"{own}/gitdir").strip()):
        return root
    # A `.git` file can point anywhere. Only a worktree that the repository lists belongs to it.
    common, is_listed = os.path.dirname(os.path.dirname(own)), own.split("/")[-2] == "worktrees"
    if not is_listed or os.path.realpath(os.path.join(own, pointer)) != f"{top}/.git":
        return root
    main = _main_top(common)
    counterpart = main and os.path.normpath(f"{main}/{inner}")
    if counterpart and os.path.isdir(counterpart) and os.path.realpath(counterpart) == counterpart:
        return counterpart
    return os.path.normpath(f"{common}/seisin/shared/{inner}")


def former_state_dir(root: str) -> str | None:
    """A state folder that a worktree has of its own, from an earlier version."""
    own = f"{root}/.seisin"
    return (
        own if main_root(root) != root and os.path.isdir(own) and not os.path.islink(own) else None
    )


def _main_top(common: str) -> str | None:
    settings = dict(settings_in(f"{common}/config"))
    if "core.worktree" in settings:  # as in a submodule
        return os.path.realpath(os.path.join(common, settings["core.worktree"]))
    is_usual = os.path.basename(common) == ".git" and settings.get("core.bare") != "true"
    return os.path.dirname(common) if is_usual else None

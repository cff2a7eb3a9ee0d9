"""Where git keeps things, read from its own files: nothing is walked and git is not run."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ....base.errors import Refusal
from ..paths import ancestors
from .git_config import Configuration, read_if_there, settings_in

MAX_DEPTH = 10  # of submodules in submodules

_LOCKED = ("index", "HEAD", "*_HEAD", "*_MSG", "*_EDITMSG", "MERGE_MODE", "AUTO_MERGE", "MERGE_RR")
LINT_STAGED = "lint-staged_unstaged.patch"  # where it keeps unstaged edits while it works
# What `commit = true` opens in a git folder. The rest can make unconfined git run a program.
DATA = (
    *("objects", "refs", "logs", "reftable", "sharedindex*", "next-index-*", "index.stash.*"),
    "index.lock.lock",  # under `commit -a`, a hook works on index.lock as its index
    LINT_STAGED,
    *("packed-refs", "packed-refs.lock", "packed-refs.new", "*~pid.lock", "lfs", "rr-cache"),
    *_LOCKED,
    *(f"{name}.lock" for name in _LOCKED),
)
SHUT_IN_DATA = ("objects/info/alternates", "objects/info/http-alternates")
OURS = "seisin"  # in a git folder: the views of roles, and what the supervisor keeps about them


class Checkout(NamedTuple):
    top: str  # of the working tree
    folder: str  # its git folder
    common: str  # the git folder that all of the repository's worktrees share

    def view(self, role: str) -> str:
        """The git folder that a role with `commit = "own"` works in."""
        return f"{self.folder}/{OURS}/views/{role}"


class Layout(NamedTuple):
    trees: tuple[str, ...]  # the root, the repository around it, and each nested one
    folders: tuple[str, ...]  # git folders of the trees that a role works in
    trusted: tuple[str, ...]  # hooks, configuration and the programs that it names
    checkouts: tuple[Checkout, ...] = ()  # the trees that have a git folder, outermost first


def read_layout(root: str, home: str) -> Layout:
    trees: dict[str, None] = {root: None}
    folders: dict[str, None] = {}
    trusted: dict[str, None] = {}
    checkouts = []
    configuration = Configuration(home, os.environ)
    top = _enclosing(root)
    if not os.path.lexists(f"{root}/.git"):  # one made above it would be taken for its repository
        above = ancestors(root)
        nearer = above[: above.index(top)] if top in above else above
        trusted.update(dict.fromkeys(os.path.join(folder, ".git") for folder in nearer))
    pending = [(top, 0)]
    seen = set()
    while pending:
        tree, depth = pending.pop()
        if tree in seen:
            continue
        if depth > MAX_DEPTH:
            cause = f"repositories are nested past the limit of {MAX_DEPTH} levels"
            raise Refusal(cause, "remove the deeper submodules", file=tree)
        seen.add(tree)
        trees[tree] = None
        own = git_folder(tree)
        modules = settings_in(f"{tree}/.gitmodules")
        nested = [f"{tree}/{value}" for key, value in modules if key == "submodule.path"]
        if own:
            common = os.path.realpath(os.path.join(own, read_if_there(f"{own}/commondir").strip()))
            folders.update({own: None, common: None})
            checkouts.append(Checkout(top=tree, folder=own, common=common))
            files = (f"{common}/config", f"{own}/config.worktree")
            trusted[f"{common}/hooks"] = None
            trusted.update(dict.fromkeys(configuration.trusted_in(tree, files)))
            nested += linked_worktrees(common)
        for path in map(os.path.normpath, nested):
            if path.startswith(f"{root}/"):
                pending.append((path, depth + 1))
            elif path != root:
                trees[path] = None
    return Layout(tuple(trees), tuple(folders), tuple(trusted), tuple(checkouts))


class Worktrees(NamedTuple):
    """Where `run --worktree` keeps the roles' worktrees: beside the main checkout."""

    folder: str
    inner: str  # from the top of a checkout to the policy's root

    def root_in(self, top: str) -> str:
        return os.path.normpath(f"{top}/{self.inner}")


def worktrees_of(root: str) -> Worktrees:
    top = _enclosing(root)
    return Worktrees(folder=f"{top}.worktrees", inner=os.path.relpath(root, top))


def _enclosing(root: str) -> str:
    folder = root
    while folder != "/":
        if os.path.lexists(f"{folder}/.git"):
            return folder
        folder = os.path.dirname(folder)
    return root


def git_folder(tree: str) -> str | None:
    path = f"{tree}/.git"
    if not os.path.isdir(path):
        label, _, pointer = read_if_there(path).strip().partition(": ")
        if label != "gitdir":
            return None
        path = os.path.join(tree, pointer)
    return os.path.realpath(path)


def linked_worktrees(common: str) -> Iterator[str]:
    for name in _listing(f"{common}/worktrees"):
        if pointer := read_if_there(f"{common}/worktrees/{name}/gitdir").strip():
            yield os.path.dirname(os.path.join(f"{common}/worktrees/{name}", pointer))


def _listing(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []

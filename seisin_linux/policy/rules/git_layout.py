"""Where git keeps things, read from its own files: nothing is walked and git is not run."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ...base.errors import Refusal
from ...base.files import read_limited
from .paths import ancestors

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 10  # of submodules in submodules
MAX_INCLUDES = 100  # files that one configuration takes in

_LOCKED = ("index", "HEAD", "*_HEAD", "*_MSG", "*_EDITMSG", "MERGE_MODE", "AUTO_MERGE")
# What `commit = true` opens in a git folder. The rest can make unconfined git run a program.
DATA = (
    *("objects", "refs", "logs", "reftable", "sharedindex*", "next-index-*", "index.stash.*"),
    *("packed-refs", "packed-refs.lock", "packed-refs.new"),
    *_LOCKED,
    *(f"{name}.lock" for name in _LOCKED),
)
SHUT_IN_DATA = ("objects/info/alternates", "objects/info/http-alternates")


class Layout(NamedTuple):
    trees: tuple[str, ...]  # the root, the repository around it, and each nested one
    folders: tuple[str, ...]  # git folders of the trees that a role works in
    trusted: tuple[str, ...]  # hook folders and configuration files, wherever they lie


def read_layout(root: str, home: str) -> Layout:
    trees: dict[str, None] = {root: None}
    folders: dict[str, None] = {}
    trusted: dict[str, None] = {}
    user_configs = (f"{home}/.gitconfig", f"{home}/.config/git/config")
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
        own = _git_folder(tree)
        nested = [f"{tree}/{v}" for key, v in _settings(f"{tree}/.gitmodules") if key == "path"]
        if own:
            common = os.path.realpath(os.path.join(own, _read(f"{own}/commondir").strip()))
            folders.update({own: None, common: None})
            trusted.update(dict.fromkeys(_hooks(f"{common}/hooks")))
            for config in (f"{common}/config", f"{own}/config.worktree", *user_configs):
                trusted.update(dict.fromkeys(_trusted_by(config, tree, home, set())))
            nested += _worktrees(common)
        for path in map(os.path.normpath, nested):
            if path.startswith(f"{root}/"):
                pending.append((path, depth + 1))
            elif path != root:
                trees[path] = None
    return Layout(tuple(trees), tuple(folders), tuple(trusted))


def _enclosing(root: str) -> str:
    folder = root
    while folder != "/":
        if os.path.lexists(f"{folder}/.git"):
            return folder
        folder = os.path.dirname(folder)
    return root


def _git_folder(tree: str) -> str | None:
    path = f"{tree}/.git"
    if not os.path.isdir(path):
        label, _, pointer = _read(path).strip().partition(": ")
        if label != "gitdir":
            return None
        path = os.path.join(tree, pointer)
    return os.path.realpath(path)


def _worktrees(common: str) -> Iterator[str]:
    for name in _listing(f"{common}/worktrees"):
        if pointer := _read(f"{common}/worktrees/{name}/gitdir").strip():
            yield os.path.dirname(os.path.join(f"{common}/worktrees/{name}", pointer))


def _hooks(folder: str) -> Iterator[str]:
    """The folder, and each hook in it that is a link to a script kept elsewhere."""
    yield folder
    yield from (path for name in _listing(folder) if os.path.islink(path := f"{folder}/{name}"))


def _trusted_by(config: str, tree: str, home: str, seen: set[str]) -> Iterator[str]:
    if config in seen:
        return
    if len(seen) > MAX_INCLUDES:
        cause = f"git's configuration includes more than the limit of {MAX_INCLUDES} files"
        raise Refusal(cause, "join some of them", file=config)
    seen.add(config)
    yield config
    for key, value in _settings(config):
        path = home + value[1:] if value.startswith("~/") else value
        if key == "hookspath" and value:
            yield from _hooks(os.path.join(tree, path))
        elif key == "include.path" and value:
            yield from _trusted_by(os.path.join(os.path.dirname(config), path), tree, home, seen)


def _settings(path: str) -> Iterator[tuple[str, str]]:
    """The settings of a git-config(1) file. Only those of includes keep their section's name."""
    including = False
    for line in _read(path).lstrip("\ufeff").replace("\\\n", "").split("\n"):
        line = line.strip()
        if line.startswith("["):
            including = line[1:].lower().startswith("include")
            line = line.partition('"]' if '"]' in line else "]")[2]
        key, equals, value = line.partition("=")
        if equals:
            yield ("include." if including else "") + key.strip().lower(), _unquoted(value)


def _unquoted(value: str) -> str:
    text: list[str] = []
    quoted = False
    characters = iter(value.strip())
    for character in characters:
        if character == '"':
            quoted = not quoted
        elif character in "#;" and not quoted:
            return "".join(text).rstrip()
        else:
            text.append(next(characters, "") if character == "\\" else character)
    return "".join(text)


def _read(path: str) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    data = read_limited(path, MAX_BYTES)
    if b"\0" in data:
        raise Refusal("it holds a NUL byte", "mend or remove this file of git's", file=path)
    return os.fsdecode(data)


def _listing(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []

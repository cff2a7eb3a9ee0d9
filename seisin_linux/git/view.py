"""A role's view: its own git folder for one working tree. Only the wrapper ever touches it."""

import os
from collections.abc import Iterable, Mapping
from typing import BinaryIO

from .check.judge import Territory
from .check.plumbing import (
    ABSENT,
    HEAD,
    PACKING,
    RAW,
    SYMBOLIC,
    Done,
    Git,
    GitError,
    Refs,
    TreeChange,
    parse_changes,
)
from .check.repository import Repository
from .outline import Outline
from .wrapper import Environment, Wrapper

# What the caller may have set for its own command, and must not bear on ours.
_UNSET = (
    *("GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE"),
    *("GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_TRACE"),
)
COPIED_FILES = ("info/attributes", "shallow")
_SETTINGS = """\
[core]
\tbare = false
\tlogAllRefUpdates = true
\tsparseCheckout = true
\tsparseCheckoutCone = false
\tfsmonitor =
\tsplitIndex = false
[sparse]
\texpectFilesOutsideOfPatterns = true
[index]
\tsparse = false
[advice]
\tupdateSparsePath = false
[gc]
\tauto = 0
[maintenance]
\tauto = false
[lfs]
\tstorage = lfs
"""


class RoleGit(Git):
    """Git as the role runs it, without hooks."""

    def __init__(self, wrapper: Wrapper, top: str, variables: Mapping[str, str]):
        assert wrapper.git
        self.wrapper = wrapper
        self.top = top
        self.variables = variables
        self._start = [wrapper.git, "-C", top, "-c", f"core.hooksPath={os.devnull}"]
        self._env: Environment = {**dict.fromkeys(_UNSET), **variables}

    def call(
        self, *arguments: str, input: bytes = b"", env: Mapping[str, str] | None = None
    ) -> Done:
        return self.wrapper.call([*self._start, *arguments], {**self._env, **(env or {})}, input)

    def pack(self, wanted: Iterable[str], known: Iterable[str], file: BinaryIO) -> None:
        names = "".join([*(f"{id}\n" for id in wanted), *(f"^{id}\n" for id in known)])
        argv = [*self._start, *PACKING]
        # Git would read the whole index, only to look for attributes.
        env = {**self._env, "GIT_INDEX_FILE": f"{self.variables['GIT_DIR']}/none"}
        _check(self.wrapper.call(argv, env, names.encode(), file))

    def shell(
        self, script: str, *arguments: str, input: str = "", output: BinaryIO | None = None
    ) -> str:
        argv = ["/bin/sh", "-c", script, "sh", *arguments]
        done = self.wrapper.call(argv, {"PATH": os.defpath}, os.fsencode(input), output)
        return os.fsdecode(_check(done).output)


class View(RoleGit):
    def __init__(self, wrapper: Wrapper, repository: Repository, territory: Territory):
        checkout = repository.checkout
        self.folder = checkout.view(territory.rules.role.name)
        self.real_folder = checkout.folder
        self.territory = territory
        self._repository = repository
        variables = {"GIT_DIR": self.folder, "GIT_WORK_TREE": checkout.top}
        super().__init__(wrapper, checkout.top, variables)

    def holds(self, *names: str) -> bool:
        return any(os.path.lexists(f"{self.folder}/{name}") for name in names)

    def create(self, refs: Refs) -> None:
        """It keeps its refs in files, whatever the repository does."""
        folders = ["objects/info", "objects/pack", "refs/heads", "refs/tags", "info"]
        if os.path.isdir(f"{self._repository.checkout.common}/rr-cache"):  # it switches rerere on
            folders.append("rr-cache")
        self.shell('mkdir -p "$@"', *(f"{self.folder}/{name}" for name in folders))
        config = "[include]\n\tpath = seisin.config\n[core]\n\trepositoryformatversion = 1\n"
        for name in ("objectformat", "partialclone"):
            if value := self._repository.settings.get(f"extensions.{name}"):
                config += f"[extensions]\n\t{name} = {_quoted(value)}\n"
        self._write("config", config)
        direct = ((name, id) for name, id in refs.items() if not id.startswith(SYMBOLIC))
        self._write("packed-refs", "".join(f"{id} {name}\n" for name, id in direct if name != HEAD))
        self._write(HEAD, f"{refs[HEAD]}\n")

    def configure(self, outline: Outline, excludes: list[str]) -> None:
        """Make git see the territory and no more. `excludes` are the person's own lists."""
        checkout = self._repository.checkout
        included = [f"{checkout.common}/config"]
        if self._repository.settings.get("extensions.worktreeconfig") == "true":
            included.append(f"{checkout.folder}/config.worktree")
        includes = "".join(f"[include]\n\tpath = {_quoted(path)}\n" for path in included)
        self._write("seisin.config", includes + _SETTINGS)
        self._write("objects/info/alternates", f"{checkout.common}/objects\n")
        self._write("info/exclude", _lines(outline.exclude_patterns()), *excludes)
        for name in COPIED_FILES:
            script = 'rm -f "$2"; [ ! -e "$1" ] || cat "$1" > "$2"'
            self.shell(script, f"{checkout.common}/{name}", f"{self.folder}/{name}")
        if not self.holds("index") and self.commit_named(HEAD):
            self.ask("read-tree", HEAD)
        left_out = {path for tag, path in _entries(self._repository) if tag == "S"}
        entries = _entries(self)
        own = {p: p not in left_out and self.territory.verdict(p).allowed for _, p in entries}
        patterns = [*outline.sparse_patterns(), *outline.corrections(own.items())]
        self._write("info/sparse-checkout", _lines(patterns))
        self._flag("--skip-worktree", (p for tag, p in entries if tag == "H" and not own[p]))
        self._flag("--no-skip-worktree", (p for tag, p in entries if tag == "S" and own[p]))
        self.call("update-index", "-q", "--refresh")

    def remove_locks(self) -> None:
        self.shell('find "$1" -name objects -prune -o -name "*.lock" -exec rm -f {} +', self.folder)

    def hide_foreign_files(self) -> None:
        """Plumbing such as `read-tree` forgets which files git is to leave alone."""
        shown = (path for tag, path in _entries(self) if tag == "H")
        self._flag("--skip-worktree", filter(self._is_left_alone, shown))

    def boundary(self, commits: list[str], known: Iterable[str]) -> list[str]:
        """The known commits on which these were made."""
        if not commits:
            return []
        names = _lines([*commits, *(f"^{id}" for id in known)])
        listing = self.ask("rev-list", "--boundary", "--stdin", input=names)
        return [line[1:] for line in listing.split() if line.startswith("-")]

    def follow(self, old: str | None, new: str | None) -> None:
        """Bring the index along with a HEAD that someone else has moved."""
        try:
            changes = self.changes(old, new)
        except GitError:
            if not old or self.commit_named(old):
                raise
            # A person has pruned it. The role's edits stay, but no longer as staged.
            changes = [change.undone() for change in self._staged(new)]
        self.stage(changes)
        present = [change.path for change in changes if change.mode != ABSENT]
        left_alone = list(filter(self._is_left_alone, present))
        self._flag("--skip-worktree", left_alone)
        if len(present) > len(left_alone):
            self.call("update-index", "-q", "--refresh")

    def unstage_foreign_files(self) -> None:
        staged = self._staged(self.commit_named(HEAD))
        self.stage(c.undone() for c in staged if not self.territory.verdict(c.path).allowed)
        self.hide_foreign_files()

    def set_refs(self, current: Refs, wanted: Mapping[str, str | None], why: str) -> None:
        changed = {name: new for name, new in wanted.items() if current.get(name) != new}
        update = ("update-ref", "-m", why, "--no-deref", "--stdin")
        # Deletions go first: a branch `a/b` may have taken the place of `a`.
        if lines := "".join(f"delete {name}\n" for name, new in changed.items() if not new):
            self.ask(*update, input=lines)
        direct = {n: new for n, new in changed.items() if new and not new.startswith(SYMBOLIC)}
        if head := direct.pop(HEAD, None):  # git refuses HEAD and its branch in one transaction
            self.ask(*update, input=f"update {HEAD} {head}\n")
        if direct:
            self.ask(*update, input="".join(f"update {n} {new}\n" for n, new in direct.items()))
        for name, new in changed.items():
            if new and new.startswith(SYMBOLIC):
                self.ask("symbolic-ref", "-m", why, name, new.removeprefix(SYMBOLIC))

    def _staged(self, commit: str | None) -> list[TreeChange]:
        return parse_changes(self.ask("diff-index", "--cached", *RAW, commit or self.empty_tree()))

    def _is_left_alone(self, path: str) -> bool:
        if not self.territory.verdict(path).allowed:
            return True
        is_sparse = self._repository.settings.get("core.sparsecheckout") == "true"
        return is_sparse and not os.path.isdir(os.path.dirname(f"{self.top}/{path}"))

    def _flag(self, option: str, paths: Iterable[str]) -> None:
        if names := "".join(f"{path}\0" for path in paths):
            self.ask("update-index", option, "-z", "--stdin", input=names)

    def _write(self, name: str, text: str, *appended: str) -> None:
        script = """to=$1; shift
            { cat; for each; do cat "$each" 2>/dev/null; echo; done; } > "$to.new" &&
            mv -f "$to.new" "$to"
        """
        self.shell(script, f"{self.folder}/{name}", *appended, input=text)


def _entries(git: Git) -> list[tuple[str, str]]:
    """Each path of the index with its tag: H if git looks at the file, S if it is skipped."""
    return [(entry[:1], entry[2:]) for entry in git.ask("ls-files", "-t", "-z").split("\0")[:-1]]


def _check(done: Done) -> Done:
    if done.status:
        raise GitError(os.fsdecode(done.complaint).strip())
    return done


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

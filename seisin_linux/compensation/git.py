"""Read-only git. Only plumbing is used, and all that could start a program from the repository's
settings is switched off."""

import os
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from ..base.errors import Refusal
from ..base.text import printable

FILE, PROGRAM, LINK, SUBMODULE = 0o100644, 0o100755, 0o120000, 0o160000

_SECONDS = 120
_CRAFTED = re.compile(r"/(\.\.?|\.git)?/", re.IGNORECASE)
_COMMAND = (
    *("git", "--no-pager", "--no-optional-locks", "--no-replace-objects"),
    *("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"),
    *("-c", "core.untrackedCache=false"),
)


class Stored(NamedTuple):
    """An entry of a commit."""

    mode: int
    id: str


def _environment(extra: dict[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    # git starts in folders that an agent filled, so a relative entry must not find it.
    kept["PATH"] = ":".join(filter(os.path.isabs, os.get_exec_path()))
    # A partial clone would fetch a missing object through whatever its remote names.
    return kept | {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C"} | extra


def call(
    folder: str,
    *arguments: str,
    data: bytes = b"",
    outside: bool = False,
    settings: dict[str, str] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """`outside`: belong to no repository and read no settings, whatever lies in `folder`."""
    alone = {"GIT_DIR": os.devnull, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    extra = alone if outside else {}
    for number, (key, value) in enumerate((settings or {}).items()):
        extra |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        extra["GIT_CONFIG_COUNT"] = str(number + 1)
    try:
        return subprocess.run(
            [*_COMMAND, *arguments],
            cwd=folder,
            env=_environment(extra),
            input=data,
            capture_output=True,
            timeout=_SECONDS,
        )
    except FileNotFoundError:
        raise Refusal("git is not installed", "install git") from None
    except subprocess.TimeoutExpired:
        cause = f"git {arguments[0]} did not end within {_SECONDS} s"
        raise Refusal(cause, "check that `git status` works here", file=folder) from None


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    lines = os.fsdecode(done.stderr).strip().splitlines()
    return printable(lines[0].removeprefix("fatal: ").removeprefix("error: ")) if lines else ""


def _records(top: str, *arguments: str, settings: dict[str, str] | None = None) -> list[str]:
    done = call(top, *arguments, settings=settings)
    if done.returncode:
        cause = f"git {arguments[0]} failed: {complaint(done)}"
        raise Refusal(cause, "check the repository with `git fsck`", file=top)
    return os.fsdecode(done.stdout).split("\0")[:-1]


def top_of(root: str) -> str:
    done = call(root, "rev-parse", "--show-toplevel")
    if done.returncode:
        cause = f"a change is measured against a commit, and git says: {complaint(done)}"
        raise Refusal(cause, "run `git init` and commit the starting state", file=root)
    return os.path.realpath(os.fsdecode(done.stdout.removesuffix(b"\n")))


def commit_of(folder: str, ref: str) -> str | None:
    done = call(folder, "rev-parse", "--verify", "-q", "--end-of-options", f"{ref}^{{commit}}")
    name = done.stdout.decode().strip()
    return name if done.returncode == 0 and name.isalnum() else None


def last_changed(top: str, commit: str, path: str) -> int:
    """When a file was last committed, in milliseconds since the epoch."""
    done = call(top, "--literal-pathspecs", "rev-list", "-1", "--timestamp", commit, "--", path)
    return int(done.stdout.split()[0]) * 1000 if done.stdout else 0


def is_plain(path: str) -> bool:
    """A commit can be crafted to hold `..` or `.git`."""
    whole = f"/{path}/"
    return ("/." not in whole and "//" not in whole) or not _CRAFTED.search(whole)


class CommitFiles(Mapping[str, Stored]):
    """A commit's files. Few of them are ever looked at, so each is parsed only then."""

    def __init__(self, heads: dict[str, str]):
        self._heads = heads

    def __getitem__(self, path: str) -> Stored:
        mode, _, name = self._heads[path].split()
        return Stored(int(mode, 8), name)

    def __contains__(self, path: object) -> bool:
        return path in self._heads

    def __iter__(self) -> Iterator[str]:
        return iter(self._heads)

    def submodules(self) -> list[str]:
        start = f"{SUBMODULE:o} "
        return [path for path, head in self._heads.items() if head.startswith(start)]

    def __len__(self) -> int:
        return len(self._heads)


def entries(top: str, commit: str, is_hidden: Callable[[str], bool]) -> CommitFiles:
    records = (record.partition("\t") for record in _records(top, "ls-tree", "-r", "-z", commit))
    return CommitFiles(
        {path: head for head, _, path in records if is_plain(path) and not is_hidden(path)}
    )


def maybe_changed(top: str, commit: str) -> tuple[set[str], set[str]]:
    """The paths that may differ from the commit, and those that a sparse checkout leaves out.

    Git goes by the sizes and times in its index, and so reads next to no file."""
    flags = ("-z", "-v", "-co", "--exclude-standard", "-x", "node_modules")
    unusual = [record for record in _records(top, "ls-files", *flags) if record[0] != "H"]
    flags = ("-z", "--name-only", "--no-renames", "--ignore-submodules=all", commit, "--")
    differing = _records(top, "diff-index", *flags, settings=_without_filters(top))
    paths = {*differing, *(record[2:] for record in unusual)}
    return set(filter(is_plain, paths)), {record[2:] for record in unusual if record[0] in "Ss"}


def not_ignored(top: str, paths: set[str]) -> set[str]:
    asked = b"".join(os.fsencode(f"./{path}\0") for path in paths)
    done = call(top, "check-ignore", "--no-index", "-z", "--stdin", data=asked)
    return paths - {path[2:] for path in os.fsdecode(done.stdout).split("\0")}


def _without_filters(top: str) -> dict[str, str]:
    """Git does read a file that is as young as its index, and would run its filter."""
    done = call(top, "config", "-z", "--name-only", "--get-regexp", r"^filter\.")
    drivers = {key.rpartition(".")[0] for key in os.fsdecode(done.stdout).split("\0")[:-1]}
    off = {"clean": "", "process": "", "required": "false"}
    return {f"{driver}.{key}": value for driver in drivers for key, value in off.items()}


def ignored(top: str) -> list[str]:
    flags = ("-z", "-oi", "--directory", "--exclude-standard", "-x", "node_modules")
    return [path.rstrip("/") for path in _records(top, "ls-files", *flags)]


def blobs(top: str, names: Iterable[str]) -> Iterator[bytes]:
    """Objects as they are stored, one at a time."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [*_COMMAND, "cat-file", "--batch"],
        cwd=top,
        env=_environment({}),
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.DEVNULL,
    ) as git:
        assert git.stdin and git.stdout
        for name in names:
            os.write(git.stdin.fileno(), f"{name}\n".encode())
            head = git.stdout.readline().split()
            if len(head) != 3:
                cause = f"object {name} of the base is not in this clone"
                raise Refusal(cause, "check that commit out once, so git fetches it", file=top)
            yield git.stdout.read(int(head[2]))
            git.stdout.read(1)

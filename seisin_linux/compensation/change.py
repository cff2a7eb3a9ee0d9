"""A role's change: how its territory on the disk differs from a commit.

Paths are relative to the top of the git repository, which may lie above the policy's root.
"""

import difflib
import hashlib
import os
import re
import stat
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..base.errors import Refusal
from ..base.text import printable
from ..changes.reports.authorship import written_by_others, written_by_role
from ..policy.rules.verdict import Rules
from . import git
from .finding import Line

MAX_CHANGE = 256 * 2**20
MAX_SEARCHED = 20_000  # files
_MAX_DIFFED_LINES = 20_000
_MAX_QUOTED = 160
_LFS_POINTER = b"version https://git-lfs"
_TEST = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|e2e|testdata)/"
    r"|(^|/)(test[_-][^/]*|tests?\.\w+|conftest\.py)$|[._-](tests?|spec)\.\w+$"
    r"|(^|/)__mocks__/|(Tests?|IT)\.java$|(^|/)((jest|vitest)\.setup|setupTests)\.\w+$"
)
_TEST_WORD = re.compile(r"est|spec|__|e2e|IT\.")  # far quicker, and rules out most paths
_LITTER = re.compile(r"(^|/)(__pycache__|\.pytest_cache|\.venv)/")


class Blob(NamedTuple):
    mode: int
    data: bytes


Edits = Mapping[str, Blob | None]  # None: the file is removed


class Hunk(NamedTuple):
    """Line numbers count from 0."""

    path: str
    old: range
    new: range


def is_test(path: str) -> bool:
    return bool(_TEST_WORD.search(path) and _TEST.search(path))


def read_entry(top: str, path: str, limit: int = MAX_CHANGE) -> Blob | None:
    """A file or link beneath `top`, reached through no link. Anything else counts as absent."""
    *folders, name = path.split("/")
    at = os.open(top, os.O_PATH | os.O_DIRECTORY)
    try:
        for folder in folders:
            below = os.open(folder, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=at)
            os.close(at)
            at = below
        facts = os.lstat(name, dir_fd=at)
        if stat.S_ISLNK(facts.st_mode):
            return Blob(git.LINK, os.fsencode(os.readlink(name, dir_fd=at)))
        if not stat.S_ISREG(facts.st_mode):
            return None
        if facts.st_size > limit:
            cause = f"the change is larger than the limit of {MAX_CHANGE:,} bytes"
            raise Refusal(cause, "have git ignore generated files", file=printable(path))
        with open(os.open(name, os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=at), "rb") as file:
            mode = git.PROGRAM if facts.st_mode & stat.S_IXUSR else git.FILE
            return Blob(mode, file.read(facts.st_size))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        cause = f"cannot read it: {error.strerror}"
        raise Refusal(cause, "check its permissions", file=printable(path)) from None
    finally:
        os.close(at)


def _is_stored(blob: Blob, stored: git.Stored) -> bool:
    """Equal to the commit's entry, also where git converts line ends at checkout."""
    digest = hashlib.sha1 if len(stored.id) == 40 else hashlib.sha256
    return blob.mode == stored.mode and any(
        digest(b"blob %d\0%b" % (len(data), data)).hexdigest() == stored.id
        for data in (blob.data, blob.data.replace(b"\r\n", b"\n"))
    )


def lines_in(blob: Blob | None) -> list[bytes]:
    return blob.data.splitlines(keepends=True) if blob else []


def _shown(text: bytes) -> str:
    return "" if b"\0" in text else text.decode(errors="replace").strip()[:_MAX_QUOTED]


class Change:
    def __init__(self, rules: Rules, ref: str, *, is_recorded: bool = False):
        """`is_recorded`: the record of changes holds all that is to be judged. A large working
        tree is then not searched."""
        self.rules = rules
        self.top = git.top_of(rules.context.root)
        self.prefix = os.path.relpath(rules.context.root, self.top)
        commit = git.commit_of(self.top, ref)
        if commit is None:
            fix = "commit the state before the change, and name that commit with --base"
            raise Refusal(f"'{printable(ref)}' is not a commit of this repository", fix)
        self.commit = commit
        self._start = self.top.rstrip("/")
        self.base = git.entries(self.top, commit, self.is_hidden)
        self._stored: dict[str, Blob] = {}
        self.edits = self._differences(is_recorded and len(self.base) > MAX_SEARCHED)
        self.tests = {path: blob for path, blob in self.edits.items() if is_test(path)}
        self.code = {path: blob for path, blob in self.edits.items() if not is_test(path)}
        self.hunks = {path: self._hunks(path) for path in self.edits}

    def absolute(self, path: str) -> str:
        return f"{self._start}/{path}"

    def display(self, path: str) -> str:
        return self.rules.display(self.absolute(path))

    def owners(self, path: str) -> tuple[str, ...]:
        return self.rules.judge("write", self.absolute(path)).owners

    def is_own(self, path: str) -> bool:
        return self.rules.role.name in self.owners(path)

    def owned(self, paths: Iterable[str]) -> set[str]:
        judge, name, start = self.rules.judge, self.rules.role.name, self._start
        return {path for path in paths if name in judge("write", f"{start}/{path}").owners}

    def is_hidden(self, path: str) -> bool:
        """Keys, and other roles' private files: no copy holds them."""
        verdict = self.rules.judge("read", f"{self._start}/{path}")
        return verdict.reason in ("key", "private", "hidden")

    def load(self, paths: Iterable[str]) -> None:
        """Fetch files of the base with one call of git."""
        wanted = [p for p in paths if p in self.base and p not in self._stored]
        wanted = [p for p in wanted if self.base[p].mode != git.SUBMODULE]
        if wanted:
            found = git.blobs(self.top, [self.base[path].id for path in wanted])
            for path, data in zip(wanted, found, strict=True):
                self._stored[path] = Blob(self.base[path].mode, data)

    def before(self, path: str) -> Blob | None:
        self.load([path])
        return self._stored.get(path)

    def after(self, path: str) -> Blob | None:
        return self.edits[path] if path in self.edits else self.before(path)

    def quote(self, path: str, line: int, reason: str) -> Line:
        """The changed line that is nearest to `line`, counted from 1. Where lines were only
        removed, the first of those, with its number in the base."""
        row = line - 1
        hunk = min(self.hunks[path], key=lambda h: max(h.new.start - row, row - h.new.stop + 1, 0))
        if hunk.new:
            blob, row = self.after(path), min(max(row, hunk.new.start), hunk.new.stop - 1)
        else:
            blob, row, reason = self.before(path), hunk.old.start, f"{reason} (a removed line)"
        text = b"".join(lines_in(blob)[row : row + 1])
        return Line(self.display(path), row + 1, _shown(text), reason)

    def still_has(self, line: Line) -> bool:
        """Is a line that was cited earlier among those that the change writes or removes?"""
        for path in (path for path in self.edits if self.display(path) == line.file):
            old, new = lines_in(self.before(path)), lines_in(self.edits[path])
            for hunk in self.hunks[path]:
                rows = [new[row] for row in hunk.new] or [old[row] for row in hunk.old]
                if line.text in map(_shown, rows):
                    return True
        return False

    def without(self, hunks: Iterable[Hunk]) -> dict[str, Blob | None]:
        """The files that these hunks touch, with the hunks taken back."""
        undone: dict[str, Blob | None] = {}
        chosen = list(hunks)
        for path in {hunk.path for hunk in chosen}:
            here = sorted((h for h in chosen if h.path == path), key=lambda h: -h.new.start)
            blob = self.edits[path]
            if blob is None or len(here) == len(self.hunks[path]):
                undone[path] = self.before(path)
                continue
            old, new = lines_in(self.before(path)), lines_in(blob)
            for hunk in here:
                new[hunk.new.start : hunk.new.stop] = old[hunk.old.start : hunk.old.stop]
            undone[path] = blob._replace(data=b"".join(new))
        return undone

    def _differences(self, by_record: bool) -> dict[str, Blob | None]:
        found: dict[str, Blob | None] = {}
        room = MAX_CHANGE
        # In a territory that roles share, the record of changes tells whose edit a file is.
        made = git.last_changed(self.top, self.commit, ".")
        root = self.rules.context.root
        theirs = {f"{root}/{p}" for p in written_by_others(root, self.rules.role.name, made)}
        # A role may write git's index, but not the record.
        recorded = written_by_role(root, self.rules.role.name, made)
        paths = set(
            filter(git.is_plain, (os.path.normpath(f"{self.prefix}/{p}") for p in recorded))
        )
        if by_record:
            listed, sparse = git.not_ignored(self.top, paths), set[str]()
        else:
            listed, sparse = git.maybe_changed(self.top, self.commit)
        listed |= {path for path in paths if path in self.base}
        for path in sorted(listed - sparse):
            stored = self.base.get(path)
            if (stored.mode == git.SUBMODULE) if stored else _LITTER.search(path):
                continue
            if not self.is_own(path) or self.is_hidden(path) or self.absolute(path) in theirs:
                continue
            blob = read_entry(self.top, path, room)
            if not (_is_stored(blob, stored) if blob and stored else not (blob or stored)):
                found[path] = blob
                room -= len(blob.data) if blob else 0
        self.load(found)
        return {path: blob for path, blob in found.items() if not self._is_large_file(path, blob)}

    def _is_large_file(self, path: str, blob: Blob | None) -> bool:
        """Git LFS stores a pointer, which holds the content's hash."""
        pointer = self.before(path)
        if not (blob and pointer and pointer.data.startswith(_LFS_POINTER)):
            return False
        return hashlib.sha256(blob.data).hexdigest().encode() in pointer.data

    def _hunks(self, path: str) -> list[Hunk]:
        old, new = (
            [line.rstrip(b"\r\n") for line in lines_in(blob)]
            for blob in (self.before(path), self.edits[path])
        )
        whole = [Hunk(path, range(len(old)), range(len(new)))]
        if len(old) + len(new) > _MAX_DIFFED_LINES:
            return whole
        steps = difflib.SequenceMatcher(None, old, new).get_opcodes()
        hunks = [
            Hunk(path, range(a, b), range(c, d)) for tag, a, b, c, d in steps if tag != "equal"
        ]
        return hunks or whole

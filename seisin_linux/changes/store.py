"""Where records lie, and what each says about its run.

A record is a folder. `header` is written at the start, and is locked while the run lives. `notes`,
`settled`, `old`, `new` and `removed/` grow during the run. `entries` and then `end` close it.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from ..base.errors import Refusal
from ..base.removal import remove_tree
from ..base.stored import restored
from ..base.text import printable
from ..policy.rules.context import usual_runtime_dir
from ..policy.rules.git.main_checkout import main_root

FORMAT = 1
MIB = 2**20
DAY = 86_400_000
_MOST_DAYS = 1_000_000  # so that the day on which a record expires has a date
DAMAGE = ValueError, TypeError, RecursionError  # what reading a damaged file raises

# Why a run has no notes at all.
Blind = Literal["no_broker", "off"]


class Limits(NamedTuple):
    cap: int = 1024 * MIB  # for the records of one repository
    age: int = 14 * DAY


class Header(NamedTuple):
    id: str
    role: str
    root: str  # of the tree that the run worked in, which may be a worktree
    started: int
    expires: int
    format: int = FORMAT
    blind: Blind | None = None
    undoes: str | None = None  # for an undo, the id of what it takes back
    state_dir: str = ""  # of the journal that the run is in
    commits_freely: bool = False  # with `commit = true`, its commits are not in that journal
    policy: str = ""  # with `only` and `deny`, it gives the run's rules to whoever ends the record
    only: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    territory: tuple[str, ...] = ()  # of a blind run: where it could write
    made: tuple[str, ...] = ()  # folders that the launch made for it
    run_folder: str = ""


class End(NamedTuple):
    at: int
    files: int = 0
    unkept: int = 0
    missed: int = 0  # writes that got no note
    generated: dict[str, int] = {}  # noqa: RUF012 (paths by folder; never changed)
    rules: tuple[str, ...] = ()  # the patterns that allowed its writes
    size: int = 0  # of the record, in bytes
    killed: bool = False  # the record was closed later, by whoever read it first


def now() -> int:
    return time.time_ns() // 1_000_000


def limits() -> Limits:
    usual = Limits()
    return Limits(
        cap=_setting("SEISIN_CHANGES_MB", usual.cap // MIB) * MIB,
        age=min(_setting("SEISIN_CHANGES_DAYS", usual.age // DAY), _MOST_DAYS) * DAY,
    )


def _setting(name: str, usual: int) -> int:
    text = os.environ.get(name, "").strip() or str(usual)
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise Refusal(f"{name} is `{printable(text[:40])}`", f"give a whole number, as in {usual}")
    return int(text)


def top() -> str:
    """In the folder that is sealed for every run of this user, whatever its variables say."""
    return f"{usual_runtime_dir()}/.changes"


def start_of(name: str) -> int:
    """A record's name is its start in nanoseconds, a dash and its id."""
    return int(name[:20]) // 10**6


def id_of(name: str) -> str:
    return name[21:]


class Record:
    def __init__(self, folder: str, header: Header):
        self.folder, self.header = folder, header

    def file(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def load(self, name: str) -> Any:
        with open(self.file(name), "rb") as file:
            return json.loads(file.read())

    def save(self, name: str, value: object) -> None:
        fd = os.open(self.file(f"{name}.part"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with open(fd, "w") as file:
            file.write(json.dumps(value, separators=(",", ":")))
        os.rename(self.file(f"{name}.part"), self.file(name))

    def end(self) -> End | None:
        try:
            return restored(End, self.load("end"))
        except (OSError, *DAMAGE):
            return None

    def close_empty(self, end: End) -> End:
        """For a run that took no note."""
        with suppress(OSError):
            self.save("end", end._asdict())
            os.unlink(self.file("notes"))
            os.unlink(self.file("old"))
            os.rmdir(self.file("removed"))
        return end

    def remove(self) -> None:
        folder, name = os.path.split(self.folder)
        Store(folder).remove(name)

    def hold(self) -> int:
        """Mark the record as live, until the descriptor is closed or this process dies."""
        fd = os.open(self.file("header"), os.O_WRONLY | os.O_CREAT, 0o600)
        fcntl.flock(fd, fcntl.LOCK_EX)
        return fd

    def is_live(self) -> bool:
        with suppress(FileNotFoundError), open(self.file("header"), "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False


class Store:
    """The records of one repository, its worktrees included."""

    def __init__(self, folder: str):
        self.folder = folder

    @classmethod
    def of(cls, root: str) -> "Store":
        return cls(f"{top()}/{sha256(os.fsencode(main_root(root))).hexdigest()[:16]}")

    def names(self) -> list[str]:
        """Oldest first."""
        try:
            _check_private()
            return sorted(name for name in os.listdir(self.folder) if name[:20].isdigit())
        except FileNotFoundError:
            return []

    def names_by_id(self) -> dict[str, str]:
        return {id_of(name): name for name in self.names()}

    def newest_first(self) -> Iterator[Record]:
        return filter(None, map(self.open, reversed(self.names())))

    def find(self, id: str) -> Record | None:
        named = (name for name in reversed(self.names()) if id_of(name) == id)
        return next(filter(None, map(self.open, named)), None)

    def open(self, name: str) -> Record | None:
        """None for one that is being made or removed, or that a later version wrote."""
        try:
            with open(f"{self.folder}/{name}/header", "rb") as file:
                header = restored(Header, json.loads(file.read()))
        except (OSError, *DAMAGE):
            return None
        return Record(f"{self.folder}/{name}", header) if header.format == FORMAT else None

    def remove(self, name: str) -> None:
        """The header goes first, so that no reader takes half a record for a whole one."""
        with suppress(OSError):
            os.unlink(f"{self.folder}/{name}/header")
        parent = os.open(self.folder, os.O_PATH)
        remove_tree(name, parent)
        os.close(parent)

    def create(self, header: Header) -> tuple[Record, int]:
        """A live record, and the descriptor that keeps it so."""
        for folder in (usual_runtime_dir(), top(), self.folder):
            with suppress(FileExistsError):
                os.mkdir(folder, 0o700)
            _check_private()
        record = Record(f"{self.folder}/{time.time_ns():020}-{header.id}", header)
        os.mkdir(record.folder, 0o700)
        held = record.hold()
        os.write(held, json.dumps(header._asdict()).encode())
        return record, held


def _check_private() -> None:
    """It lies in /var/tmp, where another user could have made it first."""
    info = os.lstat(usual_runtime_dir())
    if info.st_uid != os.geteuid() or info.st_mode & 0o077:
        cause = f"{usual_runtime_dir()}, which holds the records of changes, is not yours alone"
        raise Refusal(cause, "chmod 700 it, or have its owner remove it")

"""What a team was asked, has started and has found. One file, replaced whole at each change."""

import fcntl
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ..base.errors import Refusal
from ..base.files import read_limited, write_atomically
from ..base.stored import restored
from ..compensation.finding import Finding, Line
from ..teamwork import presence, store

FORMAT = 1
_MAX_BYTES = 256 * 2**20

# Why a role is started: for a person's task, for a handoff, or to finish after its own handoffs.
Purpose = Literal["task", "handoff", "finish"]
# "killed" is by a signal from elsewhere; "stopped" is by the team itself, as it ends.
Stage = Literal["queued", "running", "ok", "failed", "timeout", "killed", "stopped"]


@dataclass
class Job:
    role: str
    purpose: Purpose
    text: str = ""  # the person's task, also when it is being finished
    handoff: str | None = None
    stage: Stage = "queued"
    retry: bool = False  # it repeats a job that was cut short
    resumed: bool = False  # the team stopped it, and left it to the next team
    prompt: str = ""  # kept, so that a second try is told the same
    run: str = ""
    status: int | None = None
    started: int | None = None
    ended: int | None = None

    @property
    def is_over(self) -> bool:
        return self.stage not in ("queued", "running")


@dataclass
class Work:
    """A role's change since it last had nothing to do, and what was found in it."""

    base: str | None  # the commit that it starts from; None outside git
    unjudged: bool = True
    fixers: list[str] = field(default_factory=list)  # owners who did its handoffs
    fixes: int = 0  # how many they did
    finding: dict[str, Any] | None = None  # as `compensation --json` gives it
    sent_back: int = 0  # how often it was asked to remove a compensation
    finishes: int = 0  # how often it was started again

    @property
    def compensates(self) -> bool:
        verdict = self.finding["verdict"] if self.finding else None
        return verdict in ("breaks", "duplicates", "suspect")


@dataclass
class Ledger:
    id: str
    started: int
    worktree: bool
    finished: bool = False
    jobs: list[Job] = field(default_factory=list)
    handoffs: list[str] = field(default_factory=list)  # that were open at some time since the start
    settled: list[str] = field(default_factory=list)  # closed ones whose end was taken into account
    reported: list[str] = field(default_factory=list)  # closed ones that the sender was told of
    works: dict[str, Work] = field(default_factory=dict)
    format: int = FORMAT


def save(state_dir: str, ledger: Ledger) -> None:
    path = f"{presence.folder_of(state_dir)}/ledger.json"
    try:
        write_atomically(path, json.dumps(asdict(ledger)).encode())
    except OSError as error:
        fix = "free some space, and call `team` again: it picks up where it was"
        raise Refusal(f"cannot save it: {error.strerror}", fix, file=path) from None


def unfinished(state_dir: str) -> Ledger | None:
    """The ledger of a team that was killed."""
    path = f"{presence.folder_of(state_dir)}/ledger.json"
    if not os.path.lexists(path):
        return None
    try:
        stored = json.loads(read_limited(path, _MAX_BYTES))
        if stored["format"] > FORMAT:
            raise Refusal("a newer version wrote this", "upgrade seisin-linux", file=path)
        jobs = [restored(Job, job) for job in stored["jobs"]]
        works = {role: restored(Work, work) for role, work in stored["works"].items()}
        ledger = restored(Ledger, stored | {"jobs": jobs, "works": works})
        for work in works.values():
            _check_finding(work.finding)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        fix = "move it away; the next team then starts afresh, and open handoffs stay open"
        raise Refusal("the team's ledger is damaged", fix, file=path) from None
    return None if ledger.finished else ledger


def _check_finding(finding: dict[str, Any] | None) -> None:
    if finding is not None:
        fields = {name: value for name, value in finding.items() if name not in ("v", "trials")}
        lines = [restored(Line, line) for line in finding["lines"]]
        restored(Finding, fields | {"lines": lines})


def begin(state_dir: str, *, worktree: bool) -> Ledger:
    heard = f"{presence.folder_of(state_dir)}/heard"
    shutil.rmtree(heard, ignore_errors=True)
    os.makedirs(heard, exist_ok=True)
    return Ledger(id=os.urandom(4).hex(), started=store.now(), worktree=worktree)


@contextmanager
def only_team(state_dir: str) -> Iterator[None]:
    store.make_folder(state_dir)
    folder = presence.folder_of(state_dir)
    if os.path.islink(folder):  # a checkout could bring one, to lead our writes elsewhere
        raise Refusal(
            "this is a symlink, which a state folder never holds", "remove it", file=folder
        )
    os.makedirs(folder, exist_ok=True)
    with open(os.open(f"{folder}/lock", os.O_CREAT | os.O_NOFOLLOW, 0o666), "rb") as lock:
        for _ in range(20):  # a run that looks for a team holds the lock for an instant
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.05)
        else:
            raise Refusal("a team is already at work here", "wait for it, or end it with Ctrl-C")
        presence.publish_given_up(state_dir, {})
        yield

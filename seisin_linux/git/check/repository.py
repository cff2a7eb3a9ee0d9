"""The real repository, and how the supervisor runs git on it."""

import fcntl
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import BinaryIO

from ...policy.rules.git.git_layout import OURS, Checkout
from ...policy.rules.paths import within
from ...policy.rules.verdict import Rules
from .plumbing import Done, Git, GitError

OLDEST_GIT = (2, 34)
PATIENCE = 60  # seconds to wait for another run's turn

_KEPT = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "",  # before git 2.36, "false" would name a program
    "core.filesRefLockTimeout": "1000",
    "submodule.recurse": "false",
    "protocol.allow": "never",  # a partial clone would fetch whatever object a role names
}
# A person's setting may name a script that lies in a territory. Each is given this value instead.
_PROGRAMS = {
    r"filter\..*\.(clean|smudge|process)": "",
    r"merge\..*\.driver": "false",
    r"hook\..*\.command": "true",
}
_LFS = r"git-lfs (filter-process( --skip)?|(clean|smudge)( --skip)? -- %f)"


class BusyError(Exception):
    """Someone else is at work in the repository. The same request can succeed later."""


class Repository(Git):
    def __init__(self, checkout: Checkout, rules: Rules):
        self.checkout = checkout
        self.path = trusted_path(rules)
        program = shutil.which("git", path=self.path)
        if program is None:
            raise GitError("the supervisor's PATH has no git outside of what roles can write")
        self.program = program
        self.held: tuple[int, ...] = ()  # our turn, which children keep if we are killed
        self.env = {name: os.environ[name] for name in _KEPT if name in os.environ} | {
            "PATH": self.path,
            "GIT_DIR": checkout.folder,
            "GIT_WORK_TREE": checkout.top,
            "GIT_NO_REPLACE_OBJECTS": "1",
            "GIT_NO_LAZY_FETCH": "1",
        }
        version = tuple(map(int, re.findall(r"\d+", self.ask("version"))[:2]))
        if version < OLDEST_GIT:
            raise GitError("{} is older than git {}.{}".format(program, *OLDEST_GIT))
        self.settings: dict[str, str] = {}
        self.read_settings()

    def read_settings(self) -> None:
        listing = self.ask("config", "-z", "--list", env={"GIT_CONFIG_COUNT": "0"})
        self.settings = dict(each.partition("\n")[::2] for each in listing.split("\0")[:-1])
        forced = dict(_SETTINGS)
        for key, value in self.settings.items():
            for pattern, harmless in _PROGRAMS.items():
                if re.fullmatch(pattern, key) and not re.fullmatch(_LFS, value):
                    forced[key] = harmless
                    forced[key.rpartition(".")[0] + ".required"] = "false"
        env = {"GIT_CONFIG_COUNT": str(len(forced))}
        for at, (key, value) in enumerate(forced.items()):
            env |= {f"GIT_CONFIG_KEY_{at}": key, f"GIT_CONFIG_VALUE_{at}": value}
        self.env = self.env | env

    def start(
        self,
        argv: list[str],
        stdin: BinaryIO | int,
        env: Mapping[str, str] | None = None,
        stdout: int = subprocess.PIPE,
    ) -> "subprocess.Popen[bytes]":
        """In a session of its own, so that a signal to the run's job cannot stop it half way."""
        return subprocess.Popen(
            argv,
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            cwd=self.checkout.top,
            env={**self.env, **(env or {})},
            pass_fds=self.held,
            start_new_session=True,
        )

    def call(
        self, *arguments: str, input: bytes | BinaryIO = b"", env: Mapping[str, str] | None = None
    ) -> Done:
        stdin, data = (subprocess.PIPE, input) if isinstance(input, bytes) else (input, None)
        with self.start([self.program, *arguments], stdin, env) as process:
            output, complaint = process.communicate(data)
        return Done(process.returncode, output, complaint)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One publication at a time, in all worktrees of the repository."""
        with locked(f"{self.checkout.common}/{OURS}", PATIENCE) as fd:
            if fd is None:
                raise BusyError(f"another run has been publishing for {PATIENCE} seconds")
            self.held = (fd,)
            try:
                yield
            finally:
                self.held = ()


@contextmanager
def locked(folder: str, patience: float) -> Iterator[int | None]:
    """Lock a folder; None if that takes too long. The kernel ends the lock with its holders."""
    os.makedirs(folder, exist_ok=True)
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    deadline = time.monotonic() + patience
    try:
        while not (taken := try_lock(fd)) and time.monotonic() < deadline:
            time.sleep(0.005)
        yield fd if taken else None
    finally:
        os.close(fd)


def try_lock(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def trusted_path(rules: Rules) -> str:
    """The user's PATH, without folders such as `.venv/bin` in which a role can put a program."""
    listed = os.environ.get("PATH", os.defpath).split(":")
    folders = (os.path.realpath(each) for each in (*listed, "/usr/bin", "/bin") if each[:1] == "/")
    return ":".join(
        folder
        for folder in dict.fromkeys(folders)
        if not any(within(folder, root) for root in (rules.context.root, rules.policy.root))
        and not (verdict := rules.judge("write", f"{folder}/git")).allowed
        and not verdict.owners
    )

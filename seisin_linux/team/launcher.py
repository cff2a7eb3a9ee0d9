"""Starts a job as an ordinary run, keeps its output, and tells when it has ended.

A run outlives a killed team. It inherits a locked file, by which the next team sees that it lives;
its status then comes from the journal.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from hashlib import sha256

from ..agents.program import unattended
from ..base.errors import Refusal
from ..journal.query import Filter, read_runs
from ..journal.runs import Run
from ..launch.run_folder import make_private
from ..policy.rules.context import usual_runtime_dir
from ..policy.rules.model import Policy, Role
from ..policy.rules.profiles import agent_for
from ..supervisor.time_limit import TIMED_OUT
from ..teamwork import presence
from ..teamwork.briefing import briefing
from ..teamwork.handoffs import Handoff
from .ledger import Job, Ledger, Stage

KEPT_DAYS = 14
_KILLED = 128 + signal.SIGKILL


class Launcher:
    def __init__(self, state_dir: str, ledger: Ledger, seconds: float):
        self._state_dir, self._worktree, self._seconds = state_dir, ledger.worktree, seconds
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        # No role reads this place: an agent's output can show its private files.
        make_private(usual_runtime_dir())
        teams = f"{usual_runtime_dir()}/.teams/{sha256(os.fsencode(state_dir)).hexdigest()[:16]}"
        self._folder = f"{teams}/{ledger.id}"
        os.makedirs(self._folder, 0o700, exist_ok=True)
        for old in os.scandir(teams):
            if old.name != ledger.id and time.time() - old.stat().st_mtime > KEPT_DAYS * 86400:
                shutil.rmtree(old.path, ignore_errors=True)

    def output_of(self, job: Job) -> str:
        return f"{self._folder}/{job.run}.log"

    def start(self, job: Job, policy: Policy, handoff: Handoff | None) -> None:
        command, given = command_for(policy.roles[job.role], job.prompt, handoff)
        flags = ["--policy", policy.path, "--state-dir", self._state_dir, "--run-id", job.run]
        flags += ["--timeout", f"{self._seconds:f}"]
        flags += ["--handoff", handoff.id] if handoff else []
        flags += ["--worktree"] if self._worktree else []
        stem = f"{self._folder}/{job.run}"
        with open(f"{stem}.input", "wb") as file:
            file.write(os.fsencode(given))
        with (
            open(f"{stem}.input", "rb") as stdin,
            open(self.output_of(job), "ab") as output,
            open(f"{stem}.lock", "wb") as lock,
        ):
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._children[job.run] = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "seisin_linux",
                    "run",
                    job.role,
                    *flags,
                    "--",
                    *command,
                ],
                cwd=policy.root,
                stdin=stdin,
                stdout=output,
                stderr=output,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )

    def ending(self, job: Job) -> tuple[Stage, int | None] | None:
        """None while any part of the run lives."""
        child = self._children.get(job.run)
        if (child and child.poll() is None) or presence.is_locked(f"{self._folder}/{job.run}.lock"):
            return None
        if child:
            del self._children[job.run]
            status = child.returncode if child.returncode >= 0 else 128 - child.returncode
        elif (run := self._journalled(job)) and run.status is not None:
            status = run.status
        else:
            return "killed", None
        stages: dict[int, Stage] = {0: "ok", TIMED_OUT: "timeout", _KILLED: "killed"}
        return stages.get(status, "failed"), status

    def send(self, job: Job, number: int) -> None:
        """A supervisor passes a signal on to its command. If it is killed, its reaper ends all."""
        if child := self._children.get(job.run):
            child.send_signal(number)
        elif (run := self._journalled(job)) and run.state == "running" and run.pid:
            with suppress(ProcessLookupError):
                os.kill(run.pid, number)

    def last_words(self, job: Job) -> str:
        """The end of its output, for a run that went wrong."""
        with suppress(OSError), open(self.output_of(job), "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - 400))
            return os.fsdecode(file.read(400))
        return ""

    def _journalled(self, job: Job) -> Run | None:
        with suppress(Refusal):
            return next(iter(read_runs(self._state_dir, Filter(run=job.run))), None)
        return None


def command_for(role: Role, prompt: str, handoff: Handoff | None) -> tuple[list[str], str]:
    """The role's command, and its standard input. `run --handoff` briefs a known agent itself."""
    if handoff and not agent_for(role.agent[0]):
        prompt = f"{prompt}\n\n{briefing([handoff])}"
    return unattended(role.agent, prompt)

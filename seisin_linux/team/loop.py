"""A team at work: look at runs and handoffs, start what is due, and go on until the end."""

import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..base.errors import Refusal
from ..base.text import printable
from ..journal.query import Filter, read_runs
from ..launch.reaper import STOP_GRACE
from ..policy.parse.load import load_policy
from ..policy.rules.git.git_layout import worktrees_of
from ..policy.rules.model import Policy
from ..supervisor.live import live_runs
from ..teamwork import handoffs, presence, store
from ..teamwork.briefing import how_it_closed
from ..teamwork.handoffs import Handoff
from . import ledger as ledgers
from .dispatch import Dispatch, retry_of
from .launcher import Launcher
from .ledger import Job, Ledger, Stage, Work
from .prompts import prompt_for
from .proof import base_of, prove

_PAUSE = 0.1
_IDLE_PAUSE = 0.5


class Budget(NamedTuple):
    runs: int = 100
    seconds: float = 8 * 3600  # for the whole team
    run_seconds: float = 1800


class Team:
    def __init__(
        self,
        policy: Policy,
        state_dir: str,
        ledger: Ledger,
        budget: Budget,
        say: Callable[[str], None],
    ):
        self.policy, self.state_dir, self.ledger = policy, state_dir, ledger
        self.launcher = Launcher(state_dir, ledger, budget.run_seconds)
        self.handoffs: dict[str, Handoff] = {}
        self.given_up: dict[str, str] = {}
        self._budget, self._say = budget, say
        self._runs_left = budget.runs
        self._proofs: dict[str, Work] = {}  # by role: a copy, whose finding a thread fills in
        self._said: set[str] = set()
        self._saved = ""

    def work(self, *, until_idle: bool, interrupted: Callable[[], bool]) -> str | None:
        """Says why it ended, unless that was for lack of work."""
        deadline = time.monotonic() + self._budget.seconds
        while not interrupted():
            if time.monotonic() > deadline:
                return "the team's time is up"
            is_busy = self._look()
            if not is_busy and not self._runs_left and (not until_idle or self._wants_runs()):
                return "the team's budget of runs is spent"
            if not is_busy and until_idle:
                return None
            time.sleep(_PAUSE if is_busy else _IDLE_PAUSE)
        return "the team was interrupted"

    def stop(self, *, for_good: bool) -> None:
        """End the runs. Unless it is for good, the next team starts them again."""
        self._note_endings()
        for number, seconds in ((signal.SIGTERM, 2 * STOP_GRACE), (signal.SIGKILL, 60)):
            for job in self._running():
                self.launcher.send(job, number)
            deadline = time.monotonic() + seconds
            while self._running() and time.monotonic() < deadline:
                time.sleep(_PAUSE)
                self._note_endings("stopped", retry=not for_good)
        self._read_handoffs()
        self.ledger.finished = for_good
        self._save()

    def _look(self) -> bool:
        """One round. Says whether any work is going on, or is still to come."""
        self._note_endings()
        # Runs first: one that is gone by now has sent all its handoffs.
        ours = {job.run for job in self.ledger.jobs}
        live = (run for run in live_runs(self.policy.root) if not run.read_only)
        others = {run.role for run in live if run.run not in ours}
        self._read_handoffs()
        self._collect_proofs()
        held_up = False
        busy = {job.role for job in self._running()} | self._proofs.keys()
        for role, own in self.policy.roles.items():
            if (own.agent or role in self.ledger.works) and role not in busy:
                held_up |= self._employ(role, others)
        self._publish(self._dispatch(others))
        self._save()
        return bool(held_up or self._proofs or self._running())

    def _dispatch(self, others: set[str]) -> Dispatch:
        return Dispatch(
            self.policy,
            self.ledger,
            self.handoffs,
            others=others,
            was_heard=lambda id: presence.was_heard(self.state_dir, id),
            may_start=self._runs_left > 0,
        )

    def _employ(self, role: str, others: set[str]) -> bool:
        """Give an idle role its next piece of work. True if somebody else's run is in the way."""
        dispatch, work = self._dispatch(others), self.ledger.works.get(role)
        job = dispatch.next_job(role) if self._runs_left else None
        is_due = not job and work is not None and dispatch.is_settled(role)
        if work and is_due and work.unjudged and role not in others:
            self._start_proof(role, work)
        elif job := job or (dispatch.finishing_job(role) if is_due else None):
            if role in others:
                self._say_once(f"{role} has a run already, so its work waits for that to end")
                return True
            self._start(job, dispatch)
        return False

    def _wants_runs(self) -> bool:
        dispatch = self._dispatch(set())
        return any(map(dispatch.next_job, self.policy.roles))

    def _start(self, job: Job, dispatch: Dispatch) -> None:
        """The ledger names the run before it starts, so that a kill cannot start it twice."""
        self._reload_policy()
        if not any(job is each for each in self.ledger.jobs):
            self.ledger.jobs.append(job)
        handoff = self.handoffs.get(job.handoff or "")
        if handoff and handoff.status != "open":  # while a job that was cut short waited
            if job.purpose == "handoff":
                self.ledger.jobs = [each for each in self.ledger.jobs if each is not job]
                return
            job.handoff = handoff = None
        work = self._work_of(job.role)
        if not job.prompt:
            closed = dispatch.unheard(job.role) if job.purpose == "finish" else []
            job.prompt = prompt_for(job, closed, work, in_worktree=self.ledger.worktree)
            if job.purpose == "finish":
                work.finishes += 1
                work.sent_back += work.compensates
                self.ledger.reported += (each.id for each in closed)
        work.unjudged = True
        job.run, job.stage, job.started = os.urandom(6).hex(), "running", store.now()
        self._runs_left -= 1
        self._save()
        about = {"task": "on its task", "handoff": f"on {job.handoff}", "finish": "to finish"}
        self._say(f"{job.role} starts {about[job.purpose]} (run {job.run})")
        role = self.policy.roles.get(job.role)
        try:
            if not (role and role.agent):
                raise OSError("the policy no longer gives it an `agent`")
            self.launcher.start(job, self.policy, handoff)
        except OSError as error:
            job.stage, job.ended = "failed", store.now()
            self._say(f"{job.role} could not start: {error.strerror or error}")

    def _tree_of(self, role: str) -> str:
        """Where the role's files are. A worktree is made by its first run, from the main branch."""
        worktrees = worktrees_of(self.policy.root)
        own = worktrees.root_in(f"{worktrees.folder}/{role}")
        return own if self.ledger.worktree and os.path.isdir(own) else self.policy.root

    def _work_of(self, role: str, began: int | None = None) -> Work:
        """Work that was judged clean, and waits for nothing, is over: new work has a new base."""
        work, dispatch = self.ledger.works.get(role), self._dispatch(set())
        is_over = work and not (work.unjudged or work.compensates or dispatch.unheard(role))
        sent = any(h.role == role and h.status == "open" for h in self.handoffs.values())
        if not work or (is_over and not sent):
            work = self.ledger.works[role] = Work(base=base_of(self._tree_of(role), began))
        return work

    def _running(self) -> list[Job]:
        return [job for job in self.ledger.jobs if job.stage == "running"]

    def _note_endings(self, instead: Stage | None = None, *, retry: bool = True) -> None:
        for job in self._running():
            if ending := self.launcher.ending(job):
                job.stage, job.status, job.ended = instead or ending[0], ending[1], store.now()
                status = f", status {job.status}" if job.status else ""
                self._say(f"{job.role} ended: {job.stage}{status} (run {job.run})")
                if job.stage == "failed":
                    for line in self.launcher.last_words(job).splitlines()[-3:]:
                        self._say(f"  | {printable(line)}")
                if retry and (again := retry_of(job)):
                    job.resumed = job.stage == "stopped"
                    self.ledger.jobs.append(again)

    def _read_handoffs(self) -> None:
        ledger = self.ledger
        found = handoffs.listing(self.state_dir, open_since=ledger.started)
        self.handoffs = {handoff.id: handoff for handoff in found}
        known, settled = set(ledger.handoffs), set(ledger.settled)
        for handoff in found:
            if handoff.id not in known:
                ledger.handoffs.append(handoff.id)
                route = f"{handoff.role} to {' or '.join(handoff.owners)}"
                self._say(f"handoff {handoff.id} from {route}: {printable(handoff.target)}")
            if handoff.status != "open" and handoff.id not in settled:
                self._settle(handoff)

    def _settle(self, handoff: Handoff) -> None:
        self.ledger.settled.append(handoff.id)
        self._say(how_it_closed(handoff))
        work = self.ledger.works.get(handoff.role)
        if not work and handoff.run:  # somebody else started its sender
            runs = read_runs(self.state_dir, Filter(run=handoff.run))
            work = self._work_of(handoff.role, runs[0].started if runs else handoff.at)
        if work and handoff.status == "done":
            fixers = [handoff.closed_by] if handoff.closed_by else handoff.owners
            work.fixers = list(dict.fromkeys([*work.fixers, *fixers]))
            work.fixes += 1
            work.unjudged = True

    def _start_proof(self, role: str, work: Work) -> None:
        policy, seconds = self.policy, self._budget.run_seconds
        trees = {name: self._tree_of(name) for name in (role, *work.fixers)}
        so_far = replace(work, fixers=list(work.fixers))
        copy = self._proofs[role] = replace(so_far, finding=None)

        def judge() -> None:
            copy.finding = prove(policy, self.state_dir, role, so_far, trees, seconds, self._say)

        threading.Thread(target=judge, daemon=True).start()

    def _collect_proofs(self) -> None:
        for role, copy in list(self._proofs.items()):
            if copy.finding:
                del self._proofs[role]
                work = self.ledger.works[role]
                work.finding, work.unjudged = copy.finding, copy.fixes != work.fixes
                if work.compensates:
                    self._say(f"{role} compensates: {printable(copy.finding['reason'])}")

    def _publish(self, dispatch: Dispatch) -> None:
        still_open = (h for h in self.handoffs.values() if h.status == "open")
        reasons = {h.id: reason for h in still_open if (reason := dispatch.why_hopeless(h))}
        if reasons != self.given_up:
            presence.publish_given_up(self.state_dir, reasons)
            for id in reasons.keys() - self.given_up.keys():
                self._say(f"handoff {id} stays open: {reasons[id]}")
            self.given_up = reasons

    def _reload_policy(self) -> None:
        try:
            self.policy = load_policy(self.policy.path)
        except Refusal as refusal:
            self._say_once(f"the policy no longer loads, so no run will start: {refusal}")

    def _save(self) -> None:
        if (now := repr(self.ledger)) != self._saved:
            ledgers.save(self.state_dir, self.ledger)
            self._saved = now

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._say(message)

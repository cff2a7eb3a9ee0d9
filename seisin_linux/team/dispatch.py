"""What each role should do next, and which handoffs cannot get done. Nothing here has an effect."""

from collections.abc import Callable, Collection
from dataclasses import replace

from ..policy.rules.model import Policy
from ..teamwork.handoffs import Handoff
from ..teamwork.presence import starts_for
from .ledger import Job, Ledger

MAX_SENT_BACK = 2  # times that a role is asked to remove a compensation
MAX_FINISHES = 5  # times that it is started again for one piece of work


class Dispatch:
    """One look at the team. `others` are roles with a live run that somebody else started."""

    def __init__(
        self,
        policy: Policy,
        ledger: Ledger,
        handoffs: dict[str, Handoff],
        *,
        others: Collection[str],
        was_heard: Callable[[str], bool],
        may_start: bool,
    ):
        self._policy, self._ledger, self._handoffs = policy, ledger, handoffs
        self._others, self._was_heard, self._may_start = others, was_heard, may_start
        self._open = [handoff for handoff in handoffs.values() if handoff.status == "open"]
        self._unended = [job for job in ledger.jobs if not job.is_over]
        self._tried = {(job.handoff, job.role): job for job in ledger.jobs if job.handoff}
        self._reported = set(ledger.reported)

    def next_job(self, role: str) -> Job | None:
        """Handoffs come before tasks, as another role may be waiting for them."""
        for handoff in self._open:
            if self._is_untaken(handoff) and role in self._untried_owners(handoff):
                return Job(role=role, purpose="handoff", handoff=handoff.id)
        return next((j for j in self._unended if j.role == role and j.stage == "queued"), None)

    def is_settled(self, role: str) -> bool:
        """Has every handoff that it sent come to an end, with the owner's run on it?"""
        if any(h.role == role and not self.why_hopeless(h) for h in self._open):
            return False
        fixing = (self._handoffs.get(job.handoff or "") for job in self._unended)
        return not any(handoff and handoff.role == role for handoff in fixing)

    def unheard(self, role: str) -> list[Handoff]:
        """Closed handoffs whose sending run ended before it could be told."""
        closed = (h for h in self._handoffs.values() if h.role == role and h.status != "open")
        return [
            h for h in closed if h.run and h.id not in self._reported and not self._was_heard(h.id)
        ]

    def finishing_job(self, role: str) -> Job | None:
        """A run to finish after its handoffs, or to remove a compensation."""
        work, own = self._ledger.works.get(role), self._policy.roles.get(role)
        if not (work and own and own.agent and self._may_start) or work.finishes >= MAX_FINISHES:
            return None
        unheard = self.unheard(role)
        if not unheard and not (work.compensates and work.sent_back < MAX_SENT_BACK):
            return None
        mine = [job for job in self._ledger.jobs if job.role == role and job.run]
        senders = {handoff.run for handoff in unheard}
        origin = next((job for job in reversed(mine) if not senders or job.run in senders), None)
        still_open = origin and any(handoff.id == origin.handoff for handoff in self._open)
        return Job(
            role=role,
            purpose="finish",
            text=origin.text if origin else "",
            handoff=origin.handoff if origin and still_open else None,
        )

    def why_hopeless(self, handoff: Handoff, seen: frozenset[str] = frozenset()) -> str | None:
        """None while some run is at it, or may yet be."""
        if not self._is_untaken(handoff) or any(o in self._others for o in handoff.owners):
            return None
        if self._untried_owners(handoff):
            return None if self._may_start else "the team's budget of runs is spent"
        tried = [job for owner in handoff.owners if (job := self._tried.get((handoff.id, owner)))]
        if any(self._will_return(job, seen | {handoff.id}) for job in tried):
            return None
        if tried:
            return f"{tried[-1].role}'s run {_HOW_IT_WENT[tried[-1].stage]}"
        if any(job.role in handoff.owners and job.stage == "running" for job in self._unended):
            return None  # it hears of the handoff after its next tool
        owner = self._policy.roles.get(handoff.owners[0])
        lacks = f"`{handoff.role}` in its `accepts`" if owner and owner.agent else "an `agent`"
        return f"nobody will take it: {handoff.owners[0]} lacks {lacks}"

    def _will_return(self, job: Job, seen: frozenset[str]) -> bool:
        """An owner that handed a part on, and ended, is started again when that part closes."""
        if job.stage != "ok" or not self._may_start:
            return False
        sent = [h for h in self._open if h.run == job.run and h.id not in seen]
        if any(not self.why_hopeless(handoff, seen) for handoff in sent):
            return True
        again = self.finishing_job(job.role)
        return bool(again and again.handoff == job.handoff)

    def _is_untaken(self, handoff: Handoff) -> bool:
        return all(job.handoff != handoff.id for job in self._unended)

    def _untried_owners(self, handoff: Handoff) -> list[str]:
        roles = self._policy.roles
        willing = (o for o in handoff.owners if starts_for(roles.get(o), handoff.role))
        return [owner for owner in willing if (handoff.id, owner) not in self._tried]


def retry_of(job: Job) -> Job | None:
    """A run that was killed gets one more try. One that failed or hung would only do so again."""
    if job.stage == "stopped" or (job.stage == "killed" and not job.retry):
        again = job.retry or job.stage == "killed"
        return replace(
            job,
            stage="queued",
            retry=again,
            resumed=False,
            run="",
            status=None,
            started=None,
            ended=None,
        )
    return None


_HOW_IT_WENT = {
    "ok": "ended without closing it",
    "failed": "failed",
    "timeout": "passed its time limit",
    "killed": "was killed",
    "stopped": "was stopped",
}

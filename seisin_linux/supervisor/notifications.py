"""What one run gives a person cause to be notified of."""

from collections.abc import Callable, Iterator

from ..control.state import RunState
from ..teamwork import handoffs, presence
from ..teamwork.demands import Demands
from ..teamwork.notify.announcer import Announcer
from ..teamwork.notify.messages import about_handoff, about_request
from ..teamwork.notify.webhook import Message, Webhook
from ..teamwork.requests import read_queue
from .live import live_runs


def announcer_for(run: RunState, webhook: Webhook, say: Callable[[str], None]) -> Announcer:
    return Announcer(webhook, run.state_dir, _Due(run), say)


class _Due:
    def __init__(self, run: RunState):
        self._run = run
        self._cursor = 0
        self._demands = Demands()

    def __call__(self) -> Iterator[Message]:
        run, policy = self._run, self._run.rules.policy
        events, self._cursor = run.since(self._cursor)
        if events:
            for request in read_queue(policy, run.state_dir, self._demands.add(events)).requests:
                if request.status == "pending":
                    yield about_request(request, policy.root)
        for handoff in handoffs.listing(run.state_dir, from_role=run.role, status="open"):
            at_work = (each.role for each in live_runs(policy.root) if not each.read_only)
            is_heard = any(role in handoff.owners for role in at_work)
            starts = presence.team_would_start(policy, run.state_dir, run.role, handoff.owners)
            if handoff.run == run.id and not is_heard and not starts:
                yield about_handoff(handoff, "nobody will take it", policy.root)

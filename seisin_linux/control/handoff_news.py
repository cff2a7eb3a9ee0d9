"""What a running agent hears after its next tool: new handoffs for it, and the end of its own."""

import threading

from ..agents import wording
from ..base.errors import Refusal
from ..teamwork import handoffs, presence, store
from ..teamwork.briefing import briefing, how_it_closed
from .state import RunState

_MAX_CLOSED = 5  # in one message; the rest follow after later tools


class HandoffNews:
    def __init__(self, run: RunState):
        self._run = run
        self._since = store.now()
        self._told: set[str] = set()
        self._lock = threading.Lock()

    def at_start(self) -> str:
        """All that is open for the role."""
        try:
            waiting = self._open()
        except Refusal as refusal:
            return wording.notice(f"your handoffs cannot be read: {refusal.cause}")
        self._told.update(handoff.id for handoff in waiting)
        return briefing(waiting)

    def heard(self, id: str) -> None:
        """The run waited for this one, and so knows how it ended."""
        self._told.add(id)

    def since_last(self) -> list[str]:
        run = self._run
        with self._lock:
            try:
                new = [handoff for handoff in self._open() if handoff.id not in self._told]
                ended = handoffs.listing(
                    run.state_dir, from_role=run.role, closed_since=self._since
                )
            except Refusal:
                return []  # the next tool tries again, and a handoff stays open until it is closed
            ended = [handoff for handoff in ended if handoff.id not in self._told][:_MAX_CLOSED]
            self._told.update(handoff.id for handoff in (*new, *ended))
        for handoff in ended:
            presence.note_heard(run.state_dir, handoff.id)
        lines = [
            wording.notice(f"your {how_it_closed(handoff, in_worktree=run.in_worktree)}.")
            for handoff in ended
        ]
        return [*lines, wording.notice(briefing(new))] if new else lines

    def _open(self) -> list[handoffs.Handoff]:
        return handoffs.listing(self._run.state_dir, to_role=self._run.role, status="open")

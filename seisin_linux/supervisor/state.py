"""A running run, as the desk and the proxy see it."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from ..journal.event import Event
from ..journal.writer import now
from ..policy.verdict import Rules
from .recorder import Recorder
from .reload import LiveRules


class RunState:
    def __init__(
        self,
        id: str,
        rules: Callable[[], Rules],
        recorder: Recorder,
        folder: str,
        agent: str | None,
        tracer: str,
        observe: bool,
    ):
        self.id = id
        self.role = rules().role.name
        self.state_dir = rules().site.state_dir
        self.folder = folder
        self.live = isinstance(rules, LiveRules)
        self.observe = observe
        self.agent = agent
        self.tracer = tracer
        self.environ = os.environ
        self._rules = rules
        self._recorder = recorder

    @property
    def rules(self) -> Rules:
        return self._rules()

    def event(self, source: str, kind: str, action: str, target: str, **fields: Any) -> Event:
        head = now(), self.id, self.role, self.rules.policy.digest, source, "denied", kind, action
        return Event(*head, target=target)._replace(**fields)

    def record(self, events: Sequence[Event]) -> None:
        self._recorder.record(events)

    def settle(self) -> None:
        """Returns once every denial so far is recorded."""
        self._recorder.settle()

    def end_start(self) -> None:
        """The agent is about to use a tool: what is denied from here on is the model's doing."""
        self._recorder.end_start()

    def since(self, cursor: int) -> tuple[list[Event], int]:
        """This run's recent events after `cursor`, and the cursor for the next call."""
        return self._recorder.since(cursor)

    def take_notices(self) -> list[str]:
        return self._rules.take_notices() if isinstance(self._rules, LiveRules) else []

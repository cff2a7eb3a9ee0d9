"""A running run, as the control socket and the proxy see it."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

from ..base.terms import Action, Kind, Witness
from ..journal.event import Event
from ..journal.writer import now
from ..policy.rules.network.connections import NO_RUNS
from ..policy.rules.verdict import Rules


class EventLog(Protocol):
    """The supervisor's recorder. `RunState` says what each method is for."""

    def record(self, events: Sequence[Event]) -> None: ...
    def settle(self) -> None: ...
    def end_start(self) -> None: ...
    def since(self, cursor: int) -> tuple[list[Event], int]: ...


@runtime_checkable
class FollowingRules(Protocol):
    """Rules that follow the policy file, under --live."""

    def take_notices(self) -> list[str]: ...


class RunState:
    def __init__(
        self,
        id: str,
        rules: Callable[[], Rules],
        recorder: EventLog,
        folder: str,
        agent: str | None,
        tracer: str,
        observe: bool,
    ):
        self.id = id
        self.role = rules().role.name
        self.state_dir = rules().context.state_dir
        self.folder = folder
        self.live = isinstance(rules, FollowingRules)
        self.observe = observe
        self.agent = agent
        self.tracer = tracer
        self.environ = os.environ
        self.surroundings = NO_RUNS  # until the broker, which knows the run's servers, has started
        self._rules = rules
        self._recorder = recorder

    @property
    def rules(self) -> Rules:
        return self._rules()

    @property
    def in_worktree(self) -> bool:
        return self.rules.context.root != self.rules.policy.root

    def event(
        self, source: Witness, kind: Kind, action: Action, target: str, **fields: Any
    ) -> Event:
        return Event(
            at=now(),
            run=self.id,
            role=self.role,
            policy=self.rules.policy.digest,
            source=source,
            verdict="denied",
            kind=kind,
            action=action,
            target=target,
            **fields,
        )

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
        return self._rules.take_notices() if isinstance(self._rules, FollowingRules) else []

"""Handoffs as a command reaches them. Each is given as its JSON object.

Inside a run the store is protected, so the control socket is asked, which knows the role. Outside,
a person uses the store itself, and may close any handoff.
"""

import os
from collections.abc import Callable
from typing import Any

from ..base.errors import Refusal
from ..base.text import printable
from ..base.variables import ROLE, inside_run
from ..policy.rules.context import role_named, rules_for
from ..policy.rules.model import Policy
from ..teamwork import handoffs, waiting
from .client import ask

Json = dict[str, Any]


class Handoffs:
    def __init__(self, policy: Callable[[], Policy], state_dir: Callable[[], str]):
        """Both are opened only when needed: a broken policy must not lock the handoffs away."""
        self._policy, self._state_dir = policy, state_dir

    def send(self, role: str | None, path: str, reason: str, patch: str | None) -> Json:
        if inside_run():
            if role not in (None, os.environ.get(ROLE, role)):
                raise Refusal("a run hands off as its own role only", "leave out --role")
            return dict(ask("handoff", path=path, reason=reason, patch=patch))
        if role is None:
            raise Refusal("outside a run, a handoff has no sender", "name one with --role ROLE")
        state = self._state_dir()
        rules = rules_for(self._policy(), role, state_dir=state)
        return handoffs.as_json(handoffs.send(rules, state, path=path, reason=reason, patch=patch))

    def wait(self, id: str, seconds: float) -> waiting.Waited:
        if inside_run():
            return waiting.wait_through(ask, id, seconds)
        return waiting.wait_outside(self._state_dir(), id, seconds)

    def select(self, *, closed_too: bool, sender: str | None, owner: str | None) -> list[Json]:
        found = [
            one
            for one in self._all()
            if (closed_too or one["status"] == "open")
            and sender in (None, one["role"])
            and owner in (None, *one["owners"])
        ]
        for name in () if found else filter(None, (sender, owner)):
            role_named(self._policy(), name)  # a misspelt role must not read as "none"
        return found

    def get(self, id: str) -> Json:
        for one in self._all():
            if one["id"] == id.strip():
                return one
        raise Refusal(f"there is no handoff {printable(id[:40])}", "see `seisin-linux handoffs`")

    def finish(self, id: str, note: str | None) -> None:
        if inside_run():
            ask("finish_handoff", id=id, note=note or "")
        else:
            handoffs.finish(self._state_dir(), id, None, note)

    def decline(self, id: str, reason: str | None) -> None:
        if inside_run():
            ask("decline_handoff", id=id, reason=reason or "")
        else:
            handoffs.decline(self._state_dir(), id, None, reason)

    def _all(self) -> list[Json]:
        if inside_run():
            return list(ask("handoffs"))
        return [handoffs.as_json(one) for one in handoffs.listing(self._state_dir())]

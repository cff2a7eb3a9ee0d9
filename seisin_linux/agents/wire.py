"""The command `wire`: put our hooks in an agent's own settings, check them, or take them out.

`settings_file` changes the file, and `proof` starts the agent to see that the hooks fire.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..base.errors import Refusal
from ..base.text import printable
from ..base.variables import inside_run
from ..policy.rules.model import Policy
from ..policy.rules.profiles import agent_profiles, commands_on_path
from . import settings_file
from .adapter import Adapter, adapter_for

Mode = Literal["add", "check", "remove"]


class Wiring(NamedTuple):
    agent: str
    file: str
    wired: bool
    changed: bool = False
    fires: bool | None = None  # None: not tried
    problem: str | None = None

    def fails(self, mode: Mode) -> bool:
        """A check also fails if the hook could not be tried."""
        return self.fires is False or (mode == "check" and not self.fires)


def wire(policy: Policy, agent: str | None, mode: Mode, user: bool) -> Iterator[Wiring]:
    if inside_run():
        raise Refusal("a run cannot change or check an agent's settings", "do it outside the run")
    for adapter in map(adapter_for, [agent] if agent else _agents_at_hand(mode)):
        path = adapter.wiring_file(None if user else policy.root)
        if mode == "remove":
            yield Wiring(adapter.name, path, False, settings_file.unwire(adapter, path))
            continue
        changed = mode == "add" and settings_file.wire(adapter, path)
        places = (path, adapter.wiring_file(None))
        found = next((place for place in places if settings_file.is_wired(adapter, place)), None)
        if found:
            yield _proven(Wiring(adapter.name, found, True, changed), adapter, policy)
        else:
            problem = f"run `seisin-linux wire {adapter.name}`"
            yield Wiring(adapter.name, path, False, fires=False, problem=problem)


def _agents_at_hand(mode: Mode) -> list[str]:
    names = [name for name in agent_profiles() if mode == "remove" or commands_on_path(name)]
    if not names:
        raise Refusal("no agent is on PATH", f"name one of {', '.join(agent_profiles())}")
    return names


def _proven(outcome: Wiring, adapter: Adapter, policy: Policy) -> Wiring:
    from .proof import why_not_firing

    if not commands_on_path(adapter.name):
        return outcome._replace(problem=f"not proven, as {adapter.name} is not on PATH")
    problem = why_not_firing(adapter.name, policy)
    if problem:
        return outcome._replace(fires=False, problem=f"{problem}. {adapter.trust_step}".strip())
    return outcome._replace(fires=True)


def describe(outcome: Wiring) -> str:
    file = printable(outcome.file)
    if outcome.wired:
        state = f"{'wired' if outcome.changed else 'already wired'} in {file}"
    else:
        state = f"removed from {file}" if outcome.changed else f"not wired in {file}"
    result = "the hook fired in a real start" if outcome.fires else outcome.problem
    return f"{outcome.agent}: {state}" + (f"; {result}" if result else "")

"""`handoff --wait`: wait until a handoff closes, or until it is clear that it will not.

A run that waits holds a locked file in the state folder's `waits/`, named after its role and the
handoff. So every waiting run can see who else waits for whom, and a killed one drops out.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Literal, NamedTuple

from ..base.errors import Refusal
from . import handoffs, presence
from .briefing import how_it_closed
from .handoffs import Handoff

# One question to the control socket waits this long, so a caller that died soon stops counting.
ROUND_SECONDS = 3
_PAUSE = 0.1
_RELEASED = "released"

Ending = Literal["done", "declined", "failed", "timeout"]


class Waited(NamedTuple):
    ending: Ending
    message: str
    handoff: dict[str, object]  # as JSON, as it stands now


def _in_rounds(one_round: Callable[[float], Waited], seconds: float) -> Waited:
    deadline = time.monotonic() + seconds
    while True:
        waited = one_round(max(_PAUSE, min(deadline - time.monotonic(), ROUND_SECONDS)))
        if waited.ending != "timeout" or time.monotonic() >= deadline:
            return waited


def wait_through(ask: Callable[..., Any], id: str, seconds: float) -> Waited:
    """From inside a run, where `ask` reaches the control socket."""
    return _in_rounds(
        lambda left: Waited(**ask("await_handoff", id=id, seconds=f"{left:f}")), seconds
    )


def wait_outside(state_dir: str, id: str, seconds: float) -> Waited:
    return _in_rounds(lambda left: wait_a_round(state_dir, id, left, None), seconds)


def wait_a_round(state_dir: str, id: str, seconds: float, role: str | None) -> Waited:
    """`role` is that of the run that waits, and None for a person."""
    deadline = time.monotonic() + min(seconds, ROUND_SECONDS)
    handoff = handoffs.get(state_dir, id)
    if role not in (None, handoff.role):
        raise Refusal(f"handoff {handoff.id} is not from {role}", "wait only for your own")
    with _announced(state_dir, handoff) if role else nullcontext():
        while not (found := _ending(state_dir, handoff, role)) and time.monotonic() < deadline:
            time.sleep(_PAUSE)
            handoff = handoffs.get(state_dir, id)
    ending, message = found or ("timeout", f"handoff {handoff.id} is still open: the wait ran out")
    return Waited(ending=ending, message=message, handoff=handoffs.as_json(handoff))


def _ending(state_dir: str, handoff: Handoff, role: str | None) -> tuple[Ending, str] | None:
    if handoff.status != "open":
        if role:
            presence.note_heard(state_dir, handoff.id)
        return "done" if handoff.status == "done" else "declined", how_it_closed(handoff)
    if reason := presence.why_given_up(state_dir, handoff.id):
        return "failed", f"handoff {handoff.id} stays open: {reason}"
    if role and _is_released(state_dir, handoff):
        return "failed", (
            f"handoff {handoff.id} stays open: {' or '.join(handoff.owners)} is waiting too, so "
            "neither can go on. First close what was handed to you: see `seisin-linux handoffs`"
        )
    return None


@contextmanager
def _announced(state_dir: str, handoff: Handoff) -> Iterator[None]:
    os.makedirs(f"{state_dir}/waits", exist_ok=True)
    path = f"{state_dir}/waits/{handoff.id}.{os.urandom(4).hex()}"
    with open(path, "wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            with suppress(OSError):
                os.unlink(path)


def _is_released(state_dir: str, handoff: Handoff) -> bool:
    """Whoever sees a circle of waiting roles first leaves a mark for each of them."""
    folder = f"{state_dir}/waits"
    mark = f"{folder}/{handoff.id}.{_RELEASED}"
    if not os.path.exists(mark):
        ids = {
            n.partition(".")[0] for n in os.listdir(folder) if presence.is_locked(f"{folder}/{n}")
        }
        # One that is marked is about to stop waiting, and a later wait for it is a new one.
        ids = {id for id in ids if not os.path.exists(f"{folder}/{id}.{_RELEASED}")}
        awaited = [handoffs.get(state_dir, id) for id in ids] if len(ids) > 1 else []
        for each in in_circles([each for each in awaited if each.status == "open"]):
            with open(f"{folder}/{each.id}.{_RELEASED}", "wb"):
                pass
    try:
        os.unlink(mark)
    except FileNotFoundError:
        return False
    return True


def in_circles(awaited: list[Handoff]) -> list[Handoff]:
    """Those whose owners all wait too, and whose sender is in turn awaited by such a role."""
    while True:
        senders = {handoff.role for handoff in awaited}
        owners = {owner for handoff in awaited for owner in handoff.owners}
        left = [h for h in awaited if senders.issuperset(h.owners) and h.role in owners]
        if len(left) == len(awaited):
            return left
        awaited = left

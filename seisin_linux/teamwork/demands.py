"""Fold denials into demands: one for each thing that a role wanted and a person could allow."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..journal.cache import Running
from ..journal.event import Event
from ..journal.selection import Filter
from . import store

MAX_PER_ROLE = 2_000

_LOOPBACK = ("127.0.0.1", "[::1]", "localhost")


class Want(NamedTuple):
    role: str
    kind: str  # file, host, port or listen
    target: str  # a path from the root, a host with or without its port, or `localhost:PORT`

    @property
    def action(self) -> str:
        return {"file": "write", "listen": "bind"}.get(self.kind, "connect")

    @property
    def digest(self) -> str:
        return hashlib.sha256(store.pack("\0".join(self)) or b"").hexdigest()


class Demand(NamedTuple):
    want: Want
    denials: int
    first: int
    last: int
    owners: tuple[str, ...]  # at the last denial


class Demands:
    """Memory is bounded: past its limit, a role's stalest demand is dropped, and counted."""

    def __init__(self) -> None:
        self._by_role: dict[str, dict[Want, Demand]] = defaultdict(dict)
        self.dropped = 0  # denials whose demand went past the limit
        self.other = 0  # denials that no grant would answer

    def __iter__(self) -> Iterator[Demand]:
        return (demand for held in self._by_role.values() for demand in held.values())

    def add(self, events: Iterable[Event]) -> "Demands":
        for event in events:
            if event.verdict == "denied" and event.reason != "harmless":
                self._fold(event)
        return self

    def saved(self) -> object:
        rows = [(*want, *rest) for want, *rest in self]
        return self.dropped, self.other, rows

    def restore(self, saved: Any) -> None:
        self.dropped, self.other, rows = saved
        for role, kind, target, denials, first, last, owners in rows:
            want = Want(role, kind, target)
            self._by_role[role][want] = Demand(want, denials, first, last, tuple(owners))

    def _fold(self, event: Event) -> None:
        want = _want(event)
        if want is None:
            self.other += event.count
            return
        held = self._by_role[want.role]
        old = held.pop(want, None) or Demand(want, 0, event.at, event.at, ())
        first, last = min(old.first, event.at), max(old.last, event.at)
        held[want] = Demand(want, old.denials + event.count, first, last, event.owners)
        if len(held) > MAX_PER_ROLE:
            self.dropped += held.pop(next(iter(held))).denials


def running_demands(state_dir: str) -> Running[Demands]:
    return Running(state_dir, "demands", Demands, Filter())


def _want(event: Event) -> Want | None:
    target = event.target or ""
    if (event.kind, event.action) == ("file", "write") and event.reason in ("owned", "unowned"):
        inside = target not in ("", ".") and not target.startswith("/")
        return Want(event.role, "file", target) if inside else None
    if event.kind != "network" or event.reason not in ("owned", "unlisted"):
        return None
    host, _, port = target.rpartition(":")
    if not port.isdecimal():
        return None
    if host in _LOOPBACK and event.action == "bind":
        return Want(event.role, "listen", "localhost")
    if host in _LOOPBACK:
        return Want(event.role, "port", f"localhost:{port}")
    # A program that went around the proxy would be denied again, whatever hosts are listed.
    if event.source == "proxy":
        return Want(event.role, "host", f"{host.lower().rstrip('.')}:{port}")
    return None

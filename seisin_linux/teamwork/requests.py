"""Requests: the demands in the journal, judged by today's policy and by what people decided."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from ..authoring.edit import can_spell
from ..base.errors import Refusal
from ..base.text import printable
from ..journal.coverage import caveats_about
from ..journal.escape import escape
from ..journal.query import read_runs
from ..journal.render import plural, timestamp
from ..policy.rules.context import locate, rules_for
from ..policy.rules.explaining import destination_of
from ..policy.rules.model import Policy
from ..policy.rules.network.connections import entry_for, judge_connection
from ..policy.rules.network.hosts import check_host_pattern, split_target
from ..policy.rules.paths import within
from ..policy.rules.patterns import is_wild, split
from ..policy.rules.verdict import Rules
from . import handoffs, store
from .demands import MAX_PER_ROLE, Demand, Demands, Want, running_demands
from .temporary_names import Meanings, cached_meanings, files_in, is_unnamed, path_of

_KEYS = {"file": "writes", "host": "network", "port": "local_ports", "listen": "local_binding"}


class Decision(NamedTuple):
    request: str  # the digest of its want
    status: str  # granted or declined
    at: int
    person: str
    reason: str | None
    entry: str | None  # what a grant put in the policy


class Request(NamedTuple):
    id: str
    want: Want
    owners: tuple[str, ...]
    status: str  # pending, granted, declined, revoked or done
    denials: int
    first: int
    last: int
    entry: str | None  # what a grant would add; None if no entry can say just this
    decision: Decision | None

    @property
    def key(self) -> str:
        """The role's key that a grant changes."""
        return _KEYS[self.want.kind]


class Queue(NamedTuple):
    requests: list[Request]  # oldest first
    notes: list[str]  # what the list leaves out


def read_queue(policy: Policy, state_dir: str, demands: Demands | None = None) -> Queue:
    return QueueReader(policy, state_dir).read(demands or read_demands(state_dir))


class QueueReader:
    """One look at the policy, the decisions and the disk. Read again, it judges only the demands
    that have changed."""

    def __init__(self, policy: Policy, state_dir: str):
        self._state_dir, self._roles = state_dir, policy.roles
        self._decided = decisions(state_dir)
        self._finished = handoffs.listing(state_dir, status="done")
        self._rules = cache(lambda role: rules_for(policy, role, state_dir=state_dir))
        self._locate = cache(locate)
        self._grants: dict[Want, Want] = {}
        self._judged: dict[Demand, tuple[str, Request | None]] = {}  # with its want's digest

    def read(self, demands: Demands) -> Queue:
        wanted = sorted(self._as_grants(demands), key=attrgetter("first", "want"))
        self._judged = {each: self._judged.get(each) or self._judge(each) for each in wanted}
        # An agent picks the names, so it could search for two with the same short id.
        short = Counter([digest[:8] for digest, _ in self._judged.values()])
        requests, other = [], demands.other
        for demand, (digest, request) in self._judged.items():
            if request is None:
                other += demand.denials
            elif short[digest[:8]] == 1:
                requests.append(request)
            else:
                requests.append(request._replace(id=f"r-{digest[:32]}"))
        return Queue(requests, _notes(demands, other))

    def _as_grants(self, demands: Demands) -> Iterable[Demand]:
        """Fold demands that one grant would serve."""
        if new := [demand.want for demand in demands if demand.want not in self._grants]:
            at_first = cached_meanings(self._state_dir, "wanted-names")
            with nullcontext(Meanings()) if self._grants else at_first as meanings:
                self._grants |= {want: self._as_grant(want, meanings) for want in new}
        folded: dict[Want, Demand] = {}
        for demand in demands:
            want = self._grants[demand.want]
            if old := folded.get(want):
                first, last = min(old.first, demand.first), max(old.last, demand.last)
                folded[want] = Demand(want, old.denials + demand.denials, first, last, old.owners)
            else:
                folded[want] = demand if want is demand.want else Demand(want, *demand[1:])
        return folded.values()

    def _as_grant(self, want: Want, meanings: Meanings) -> Want:
        """A random name would be no use as a grant, and its whole folder far too much. A host
        loses its port, unless the policy lists it port by port."""
        role, kind, target = want
        if kind == "file" and role in self._roles:
            target = meanings.of(self._rules(role), target)
        elif kind == "host" and role in self._roles and (found := split_target(target)):
            target = entry_for(self._rules(role), *found)
        return want if target == want.target else Want(role, kind, target)

    def _judge(self, demand: Demand) -> tuple[str, Request | None]:
        want, digest = demand.want, demand.want.digest
        if want.role not in self._roles:
            return digest, None
        rules = self._rules(want.role)
        if not proposable(rules, want, self._locate):
            return digest, None
        request = _request(f"r-{digest[:8]}", demand, rules, self._decided.get(digest))
        if request.status == "pending" and any(_settles(h, demand) for h in self._finished):
            request = request._replace(status="done")
        return digest, request


def journal_caveats(state_dir: str) -> list[str]:
    """An empty queue must not pass for "nothing was denied" where the journal has holes."""
    doubtful = sum(any(caveats_about(run)) for run in read_runs(state_dir))
    cause = "not watched, crashed or lost events: see `seisin-linux log runs`"
    return [f"denials may be missing from {plural(doubtful, 'run')} ({cause})"] if doubtful else []


def sharers(rules: Rules, target: str) -> tuple[str, ...]:
    """The other roles that own this path, or a territory below it."""
    owners, names = rules.judge("write", path_of(rules, target)).owners, split(target)
    found, size = [], len(names)
    for name, role in rules.policy.roles.items():
        is_sharer = name in owners
        for pattern in role.writes:
            is_sharer = is_sharer or pattern.prefix[:size] == names
        if is_sharer and name != rules.role.name:
            found.append(name)
    return tuple(found)


def read_demands(state_dir: str) -> Demands:
    return running_demands(state_dir).total()


def find(requests: Sequence[Request], id: str) -> Request:
    for request in requests:
        if request.id == id.strip():
            return request
    cause = f"there is no request {printable(id[:40])}"
    raise Refusal(cause, "take its id from `seisin-linux requests --all`")


def is_served(rules: Rules, want: Want) -> bool:
    if want.kind == "file" and is_unnamed(want.target):
        # Beside a file of its own a role may make the name, and the next denial tells the file.
        return any(is_served(rules, want._replace(target=f)) for f in files_in(rules, want.target))
    if want.kind == "file":
        return rules.judge("write", path_of(rules, want.target)).allowed
    if want.kind == "listen":
        return rules.role.local_binding
    return judge_connection(rules, destination_of(want.target)).allowed


def path_entry(target: str, folder: bool) -> str | None:
    if not can_spell(target):
        return None
    entry = f"{target}/**" if folder else target
    return f"./{entry}" if entry[0] in "~!$" or entry[0].isspace() else entry


def decisions(state_dir: str) -> dict[str, Decision]:
    """The latest for each request."""
    rows = store.select(state_dir, "SELECT * FROM decisions ORDER BY rowid")
    return {row[0]: Decision(*row) for row in rows}


def as_json(request: Request) -> dict[str, Any]:
    decision = request.decision
    return {
        "v": 1,
        "id": request.id,
        "role": request.want.role,
        "kind": request.want.kind,
        "target": escape(request.want.target),
        "action": request.want.action,
        "owners": list(request.owners),
        "status": request.status,
        "count": request.denials,
        "first": timestamp(request.first),
        "last": timestamp(request.last),
        "key": request.key,
        "entry": request.entry,
        "decided_by": decision.person if decision else None,
        "decided_at": timestamp(decision.at) if decision else None,
        "note": decision.reason if decision else None,
    }


def proposable(rules: Rules, want: Want, locate_folder: Callable[[str], str] = locate) -> bool:
    if want.kind == "host":
        return not is_wild(want.target) and check_host_pattern(want.target) is None
    if want.kind == "port":
        return 0 < int(want.target.partition(":")[2]) < 65536
    if want.kind == "file":
        if is_unnamed(want.target):
            files = files_in(rules, want.target)
            return any(proposable(rules, want._replace(target=file)) for file in files)
        path = path_of(rules, want.target)
        verdict = rules.judge("write", path)
        if not (verdict.allowed or verdict.reason in ("owned", "unowned")):
            return False
        folder, _, name = path.rpartition("/")
        is_plain = name not in (".", "..") and folder and locate_folder(folder) == folder
        # A symlink that was put there since would lead the grant somewhere else.
        return bool(is_plain and not os.path.islink(path)) or locate(path) == path
    return True


def _request(id: str, demand: Demand, rules: Rules, decision: Decision | None) -> Request:
    want, owners = demand.want, demand.owners
    entry: str | None = "true" if want.kind == "listen" else want.target.removeprefix("localhost:")
    if want.kind == "file" and is_unnamed(want.target):
        found = {name for file in files_in(rules, want.target) for name in sharers(rules, file)}
        owners, entry = tuple(name for name in rules.policy.roles if name in found), None
    elif want.kind == "file":
        owners = sharers(rules, want.target)
        entry = path_entry(want.target, os.path.isdir(path_of(rules, want.target)))
    if is_served(rules, want):
        status = "granted"
    elif decision and decision.status == "declined":
        status = "declined"
    else:
        status = "revoked" if decision and demand.last <= decision.at else "pending"
    return Request(
        id, want, owners, status, demand.denials, demand.first, demand.last, entry, decision
    )


def _settles(handoff: handoffs.Handoff, demand: Demand) -> bool:
    """Has the owner done the work that the role was denied, with no denial since?"""
    want = demand.want
    if want.kind != "file" or want.role != handoff.role or demand.last > (handoff.closed_at or 0):
        return False
    beside = f"{os.path.dirname(handoff.target) or '.'}/"  # a save through a temporary name
    return want.target == beside or within(want.target, handoff.target)


def _notes(demands: Demands, other: int) -> list[str]:
    counted = (
        (other, "denials that no grant answers (see `seisin-linux tail`)"),
        (demands.dropped, f"older denials past the limit of {MAX_PER_ROLE:,} requests a role"),
    )
    return [f"not listed: {what}: {count:,}" for count, what in counted if count]

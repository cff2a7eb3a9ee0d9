"""Requests: the demands in the journal, judged by today's policy and by what people decided."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..authoring.edit import can_spell
from ..base.errors import Refusal
from ..base.text import printable
from ..journal.coverage import caveats_about
from ..journal.escape import escape
from ..journal.query import read_events, read_runs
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
from .demands import MAX_PER_ROLE, Demand, Demands, Want
from .temporary_names import files_in, is_unnamed, meant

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
    demands = demands or read_demands(state_dir)
    decided = decisions(state_dir)
    roles = {demand.want.role for demand in demands} & policy.roles.keys()
    rules = {role: rules_for(policy, role, state_dir=state_dir) for role in roles}
    wanted = _as_grants(demands, rules)
    # An agent picks the names, so it could search for two with the same short id.
    short = Counter(demand.want.digest[:8] for demand in wanted)
    finished = handoffs.listing(state_dir, status="done")
    requests = []
    other = demands.other + sum(d.denials for d in demands) - sum(d.denials for d in wanted)
    for demand in sorted(wanted, key=lambda demand: (demand.first, demand.want)):
        want, digest = demand.want, demand.want.digest
        if want.role in rules and proposable(rules[want.role], want):
            id = "r-" + digest[: 8 if short[digest[:8]] == 1 else 32]
            request = _request(id, demand, rules[want.role], decided.get(digest))
            if request.status == "pending" and any(_settles(h, demand) for h in finished):
                request = request._replace(status="done")
            requests.append(request)
        else:
            other += demand.denials
    return Queue(requests, _notes(demands, other))


def journal_caveats(state_dir: str) -> list[str]:
    """An empty queue must not pass for "nothing was denied" where the journal has holes."""
    doubtful = sum(any(caveats_about(run)) for run in read_runs(state_dir))
    cause = "not watched, crashed or lost events: see `seisin-linux log runs`"
    return [f"denials may be missing from {plural(doubtful, 'run')} ({cause})"] if doubtful else []


def sharers(rules: Rules, target: str) -> tuple[str, ...]:
    """The other roles that own this path, or a territory below it."""
    owners, names = rules.owners(os.path.join(rules.context.root, target)), split(target)
    return tuple(
        name
        for name, role in rules.policy.roles.items()
        if name != rules.role.name
        and (name in owners or any(p.prefix[: len(names)] == names for p in role.writes))
    )


def read_demands(state_dir: str) -> Demands:
    return Demands().add(read_events(state_dir))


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
        return rules.judge("write", os.path.join(rules.context.root, want.target)).allowed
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


def _as_grants(demands: Demands, rules: dict[str, Rules]) -> list[Demand]:
    """Fold demands that one grant would serve. A random name would be no use as a grant, and its
    whole folder far too much. A host loses its port, unless the policy lists it port by port."""
    folded: dict[Want, Demand] = {}
    for demand in demands:
        want = demand.want
        if want.kind == "file" and want.role in rules:
            want = want._replace(target=meant(rules[want.role], want.target))
        elif want.kind == "host" and want.role in rules and (found := split_target(want.target)):
            want = want._replace(target=entry_for(rules[want.role], *found))
        old = folded.get(want) or demand._replace(want=want, denials=0)
        first, last = min(old.first, demand.first), max(old.last, demand.last)
        folded[want] = old._replace(denials=old.denials + demand.denials, first=first, last=last)
    return list(folded.values())


def proposable(rules: Rules, want: Want) -> bool:
    if want.kind == "host":
        return not is_wild(want.target) and check_host_pattern(want.target) is None
    if want.kind == "port":
        return 0 < int(want.target.partition(":")[2]) < 65536
    if want.kind == "file":
        if is_unnamed(want.target):
            files = files_in(rules, want.target)
            return any(proposable(rules, want._replace(target=file)) for file in files)
        path = os.path.join(rules.context.root, want.target)
        verdict = rules.judge("write", path)
        # A symlink that was put there since would lead the grant somewhere else.
        return (verdict.allowed or verdict.reason in ("owned", "unowned")) and locate(path) == path
    return True


def _request(id: str, demand: Demand, rules: Rules, decision: Decision | None) -> Request:
    want, owners = demand.want, demand.owners
    entry: str | None = "true" if want.kind == "listen" else want.target.removeprefix("localhost:")
    if want.kind == "file" and is_unnamed(want.target):
        found = {name for file in files_in(rules, want.target) for name in sharers(rules, file)}
        owners, entry = tuple(name for name in rules.policy.roles if name in found), None
    elif want.kind == "file":
        path = os.path.join(rules.context.root, want.target)
        owners = sharers(rules, want.target)
        entry = path_entry(want.target, os.path.isdir(path))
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

"""What the journal says about the policy: contested files, unowned paths and unused grants."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..changes.reports.authorship import Written, written_by
from ..journal.cache import Running
from ..journal.escape import escape
from ..journal.event import Event
from ..journal.query import Filter, Run, read_events, read_runs
from ..journal.render import plural
from ..policy.rules.context import rules_for
from ..policy.rules.model import Policy, Role
from ..policy.rules.patterns import Pattern, join, split
from ..policy.rules.verdict import Rules
from . import handoffs
from .demands import Want
from .requests import decisions
from .temporary_names import Meanings, cached_meanings, is_unnamed, joint_verdict, path_of

MAX_PATHS = 50_000
MAX_WALK = 200_000  # entries looked at on disk for one pattern

ByRole = dict[str, int]  # denials

_ON_RECORD = (
    "`unused` goes by what the runs on record wrote: other work may still need such a grant"
)
BLIND_SPOT = (
    "some runs have no record of their changes, and the journal holds denials, not allowed writes: "
    "for their roles `unused` goes by the files on disk"
)


class Friction(NamedTuple):
    """A path that roles tried to write, and still may not."""

    target: str
    owners: tuple[str, ...]
    denials: dict[str, int]  # by role
    handoffs: int


class Unused(NamedTuple):
    role: str
    entry: str
    line: int
    evidence: str


class Review(NamedTuple):
    runs: int
    contested: list[Friction]
    unowned: list[Friction]
    outside: list[Friction]
    unused: list[Unused]
    limits: list[str]

    @property
    def findings(self) -> int:
        return len(self.contested) + len(self.unowned) + len(self.outside) + len(self.unused)


def review(policy: Policy, state_dir: str, since: int | None = None) -> Review:
    runs = read_runs(state_dir, Filter(since=since))
    writes = _denied_writes(state_dir, since)
    handed = Counter(h.target for h in handoffs.listing(state_dir) if h.at >= (since or 0))
    roles = {role for by_role in writes.by_path.values() for role in by_role} & policy.roles.keys()
    rules = {role: rules_for(policy, role, state_dir=state_dir) for role in roles}
    with cached_meanings(state_dir, "denied-names") as meanings:
        meant = _without_temporary_names(writes.by_path, rules, meanings)
    found: dict[str, list[Friction]] = defaultdict(list)
    for target, by_role in meant.items():
        for reason, friction in _frictions(rules, target, by_role, handed.get(target, 0)).items():
            found[reason].append(friction)
    for frictions in found.values():
        frictions.sort(key=lambda friction: (-sum(friction.denials.values()), friction.target))
    written = {
        role: written_by(policy.root, (run.id for run in runs if run.role == role))
        for role in policy.roles
    }
    unused = list(_unused(policy, state_dir, runs, written)) if runs else []
    limits = _limits(runs, writes.uncounted, all(each.is_whole for each in written.values()))
    return Review(len(runs), found["owned"], found["unowned"], found["outside"], unused, limits)


def as_json(found: Review) -> dict[str, Any]:
    def paths(frictions: list[Friction]) -> list[dict[str, Any]]:
        return [each._asdict() | {"target": escape(each.target)} for each in frictions]

    lists = {name: paths(getattr(found, name)) for name in ("contested", "unowned", "outside")}
    return {"v": 1} | found._asdict() | lists | {"unused": [u._asdict() for u in found.unused]}


class DeniedWrites:
    def __init__(self) -> None:
        self.by_path: dict[str, ByRole] = {}
        self.uncounted = 0

    def add(self, events: Iterable[Event]) -> None:
        by_path = self.by_path
        for event in events:
            if event.action == "write" and event.reason in ("owned", "unowned", "outside"):
                if event.target and (len(by_path) < MAX_PATHS or event.target in by_path):
                    by_role = by_path.setdefault(event.target, {})
                    by_role[event.role] = by_role.get(event.role, 0) + event.count
                else:
                    self.uncounted += event.count

    def saved(self) -> object:
        return self.by_path, self.uncounted

    def restore(self, saved: Any) -> None:
        self.by_path, self.uncounted = saved


def _denied_writes(state_dir: str, since: int | None) -> DeniedWrites:
    if since is None:
        return Running(state_dir, "writes", DeniedWrites, Filter(kind="file")).total()
    writes = DeniedWrites()
    writes.add(read_events(state_dir, Filter(since=since, kind="file")))
    return writes


def _without_temporary_names(
    writes: dict[str, ByRole], rules: dict[str, Rules], meanings: Meanings
) -> dict[str, ByRole]:
    folded: dict[str, ByRole] = defaultdict(dict)
    for target, by_role in writes.items():
        for role, count in by_role.items():
            if role in rules:
                into = folded[meanings.of(rules[role], target)]
                into[role] = into.get(role, 0) + count
    return folded


def _frictions(
    rules: dict[str, Rules], target: str, by_role: ByRole, handed: int
) -> dict[str, Friction]:
    """By today's policy: what has been granted since is no longer friction."""
    found: dict[str, Friction] = {}
    roles = sorted(by_role, key=by_role.__getitem__, reverse=True) if len(by_role) > 1 else by_role
    path, is_folder = "", is_unnamed(target)
    for role in roles:
        own = rules[role]
        path = path or os.path.normpath(path_of(own, target))
        verdict = joint_verdict(own, target) if is_folder else own.judge("write", path)
        if verdict.reason not in found:
            found[verdict.reason] = Friction(target, verdict.owners, {}, handed)
        found[verdict.reason].denials[role] = by_role[role]
    return found


def _unused(
    policy: Policy, state_dir: str, runs: list[Run], written: dict[str, Written]
) -> Iterator[Unused]:
    granted = {d.request: d for d in decisions(state_dir).values() if d.status == "granted"}
    for role in policy.roles.values():
        starts = [run.started or 0 for run in runs if run.role == role.name]
        for pattern in role.writes:
            decision = granted.get(Want(role.name, "file", join(pattern.prefix)[1:]).digest)
            since = max(min(starts, default=0), decision.at if decision else 0)
            if written[role.name].used(pattern):
                continue
            if written[role.name].is_whole and starts:
                proof = f"{role.name} wrote nothing that it covers, in {plural(len(starts), 'run')}"
                yield Unused(role.name, pattern.text, pattern.line, proof)
            elif evidence := _evidence(policy.root, role, pattern, since if starts else None):
                yield Unused(role.name, pattern.text, pattern.line, evidence)


def _evidence(root: str, role: Role, pattern: Pattern, since: int | None) -> str | None:
    if since is None:
        return f"{role.name} has no run on record"
    covers_any = False
    for looked, changed in enumerate(_change_times(pattern.anchored(root))):
        # File times come from a coarse clock, which lags by up to a tick.
        if looked > MAX_WALK or (changed is not None and changed >= since - 10):
            return None
        covers_any = covers_any or changed is not None
    if covers_any:
        return f"nothing that it covers has changed since {role.name} could first use it"
    return "it covers nothing on disk"


def _change_times(pattern: Pattern) -> Iterator[int | None]:
    """For each entry on the way, when it last changed; None if the pattern does not cover it."""
    pending = [join(pattern.prefix)]
    while pending:
        path = pending.pop()
        try:
            changed = os.lstat(path).st_ctime_ns // 1_000_000
            yield changed if pattern.covers(split(path)) else None
            if pattern.reaches_below(split(path)) and not os.path.islink(path):
                pending += (f"{path}/{name}" for name in os.listdir(path))
        except OSError:
            continue


def _limits(runs: list[Run], uncounted: int, recorded: bool) -> list[str]:
    if not runs:
        return ["the journal has no runs, so it says nothing about the policy"]
    counted = (
        (sum(not run.watched for run in runs), "runs that were not watched throughout"),
        (sum(run.state == "crashed" for run in runs), "runs that crashed"),
        (sum(run.lost for run in runs), "events that were lost"),
        (uncounted, f"denials past the limit of {MAX_PATHS:,} paths"),
    )
    gaps = [f"denials may be missing; {what}: {count:,}" for count, what in counted if count]
    return [_ON_RECORD if recorded else BLIND_SPOT, *gaps]

"""From a denied call to an event: which side was refused, why, and whose it is."""

import errno
import os
from collections.abc import Callable

from ..base.files import lowered_names_in
from ..base.terms import Action, Kind, Reason
from ..journal.event import Event
from ..policy.rules.network.connections import (
    Destination,
    Endpoint,
    UnixSocket,
    held_by,
    judge_connection,
)
from ..policy.rules.network.hosts import ANY_PORT, is_loopback, split_target
from ..policy.rules.patterns import name_matches
from ..policy.rules.temporary import DRAW, named_after
from ..policy.rules.verdict import Rules, Verdict
from ..sandbox.broker.gate import Report
from ..trace.tracer import Denial
from . import live

_UNREACHABLE = Verdict(False, "unreachable")
_NAMED_KEYS = 3  # of one folder, for one process; a search would otherwise name every key
_REMEMBERED = 4096
_WORTH_A_LISTING = 16  # names in one folder
_NEVER_A_SAVE = ("harmless", "private", "hidden")
_OWNER_LIFE = 1000  # milliseconds for which the holder of a port or socket is remembered


class Attribution:
    def __init__(self, run: str, rules: Callable[[], Rules]):
        self._run = run
        self._rules = rules
        # Denials that the broker answered itself, and that the sys_exit tracer will see again.
        self.answered: dict[tuple[int, str], int] | None = None
        self.meant: dict[str, str] = {}  # from the broker: the file behind a random name
        self._keys_named: dict[tuple[int, str], set[str]] = {}
        self._holders: dict[tuple[str, str], tuple[int, tuple[str, ...]]] = {}
        self._asked: dict[str, int] = {}  # these two by folder, for one batch
        self._listings: dict[str, tuple[str, ...]] = {}
        self.moving_head: set[object] = set()  # git commands that are under way
        self.expected = [text for p in rules().profiles for text in p.harmless_at_start]
        self.habits = [text for p in rules().profiles for text in p.harmless_events]

    def excused(self, event: Event) -> Event:
        """Each thing that a program is known to try while it starts is harmless once.
        What a profile lists in `harmless_events` always is."""
        words = f"{event.comm} {event.action} {event.target}"
        if event.verdict == "denied" and any(name_matches(text, words) for text in self.habits):
            return event._replace(reason="harmless")
        for text in self.expected:
            if event.count == 1 and name_matches(text, f"{event.action} {event.target}"):
                self.expected.remove(text)
                return event._replace(reason="harmless")
        return event

    def _begin_batch(self) -> Rules:
        self._asked, self._listings = {}, {}
        return self._rules()

    def of_reports(self, reports: list[Report]) -> list[Event]:
        rules = self._begin_batch()
        events = []
        for r in reports:
            kind, target, other, owners, reason = self._named(
                rules, r.kind, r.target, r.other, r.verdict, r.pid, r.at, r.comm, r.syscall
            )
            event = Event(
                at=r.at,
                run=self._run,
                role=rules.role.name,
                policy=r.policy,
                source="broker",
                verdict="observed" if r.observed else "denied",
                kind=kind,
                action=r.action,
                syscall=r.syscall,
                errno=None if r.observed else errno.errorcode.get(r.code),
                target=target,
                other=other,
                owners=owners,
                reason=reason,
                pid=r.pid,
                comm=r.comm,
            )
            events.append(event)
        return events

    def of_denials(self, denials: list[Denial]) -> list[Event]:
        rules = self._begin_batch()
        run, role, policy = self._run, rules.role.name, rules.policy.digest
        events = []
        for at, kind, action, call, code, path, other, pid, tid, comm, count, certain in denials:
            if self.answered and not (count := self._unanswered(tid, call, count)):
                continue
            if kind == "file":
                if other and certain and not rules.judge(action, other).allowed:
                    code = "EACCES"  # the kernel puts it before EXDEV, which one side may suggest
                verdict = rules.judge(action, path)
                if verdict.allowed and other:
                    path, other = other, path
                    verdict = rules.judge(action, path)
                if verdict.allowed:
                    if not certain:
                        continue  # ordinary permissions, or a sandbox of the program's own
                    verdict = _UNREACHABLE._replace(owners=verdict.owners)
            else:
                verdict = _why_shut(rules, kind, action, path)
            kind, path, other, owners, reason = self._named(
                rules, kind, path, other, verdict, pid, at, comm, call
            )
            event = Event(
                at=at,
                run=run,
                role=role,
                policy=policy,
                source="kernel",
                verdict="denied",
                kind=kind,
                action=action,
                syscall=call,
                errno=code,
                target=path,
                other=other,
                owners=owners,
                reason=reason,
                pid=pid,
                comm=comm,
                count=count,
            )
            events.append(event)
        return events

    def _unanswered(self, tid: int, call: str, count: int) -> int:
        assert self.answered is not None
        known = self.answered.pop((tid, call), 0)
        if known > count:
            self.answered[tid, call] = known - count
        return max(0, count - known)

    def _named(
        self,
        rules: Rules,
        kind: Kind,
        path: str,
        other: str | None,
        verdict: Verdict,
        pid: int,
        at: int,
        comm: str,
        syscall: str,
    ) -> tuple[Kind, str, str | None, tuple[str, ...], Reason]:
        if kind != "file":
            verdict = self.with_holders(kind, path, at, verdict)
            target = rules.display(path) if kind == "socket" else path
            return kind, target, None, verdict.owners, verdict.reason
        if verdict.reason == "key":
            return "key", rules.display(self._key(path, pid)), None, verdict.owners, "key"
        harmless = rules.is_harmless(path) or self._git_does_without(comm, syscall, path, verdict)
        reason: Reason = "harmless" if harmless else verdict.reason
        real = None if other or reason in _NEVER_A_SAVE else self._being_saved(rules, path)
        if real and os.path.isfile(real) and not (of_real := rules.judge("write", real)).allowed:
            path, other, verdict, reason = real, path, of_real, of_real.reason
        return kind, rules.display(path), other and rules.display(other), verdict.owners, reason

    def _git_does_without(self, comm: str, syscall: str, path: str, verdict: Verdict) -> bool:
        if verdict.reason == "unwrapped" and syscall.startswith("utime"):
            return True  # git touches a borrowed object, and else writes a copy into its view
        if comm in ("git", "git-lfs") and syscall.startswith("link"):
            return True  # they copy an object that they cannot link
        if comm == "git" and self.moving_head and syscall in ("unlink", "unlinkat", "rmdir"):
            return True  # a sparse checkout still removes a foreign file that HEAD loses
        return comm == "git" and _is_gits_tidying(syscall, path)

    def _being_saved(self, rules: Rules, path: str) -> str | None:
        """The file that a temporary name stands for."""
        real = rules.stands_for(path)
        if real == "":
            return self.meant.pop(path, None)
        folder, _, name = path.rpartition("/")
        _, dot, tail = name.rpartition(".")
        if real is None and dot and len(tail) >= DRAW and self._may_hold_stem(folder, name):
            return next(filter(os.path.isfile, [f"{folder}/{n}" for n in named_after(name)]), None)
        return real

    def _may_hold_stem(self, folder: str, name: str) -> bool:
        """In a storm, one listing for the batch tells that no file there begins this name."""
        self._asked[folder] = times = self._asked.get(folder, 0) + 1
        if times == _WORTH_A_LISTING and (names := lowered_names_in(folder or "/")) is not None:
            self._listings[folder] = tuple(names)
        stems = self._listings.get(folder)
        if stems is None or not name.isascii() or name[0] == ".":
            return True
        return name.lower().startswith(stems)

    def _key(self, path: str, pid: int) -> str:
        if len(self._keys_named) > _REMEMBERED:
            self._keys_named.clear()
        folder = os.path.dirname(path)
        named = self._keys_named.setdefault((pid, folder), set())
        if len(named) < _NAMED_KEYS:
            named.add(path)
        return path if path in named else folder

    def with_holders(self, kind: Kind, target: str, at: int, verdict: Verdict) -> Verdict:
        """Name the roles whose live runs hold a port, a socket or a process."""
        since, owners = self._holders.get((kind, target), (0, ()))
        if at - since > _OWNER_LIFE:
            if len(self._holders) > _REMEMBERED:
                self._holders.clear()
            owners = self._look_up(kind, target)
            self._holders[kind, target] = at, owners
        if kind == "signal" and owners:
            return Verdict(False, "owned", owners)
        return held_by(verdict, owners)

    def _look_up(self, kind: Kind, target: str) -> tuple[str, ...]:
        root = self._rules().context.root
        if all(run.run == self._run for run in live.live_runs(root)):
            return ()
        if kind == "signal":
            return live.owners_of_pid(int(target), root) if target.isdecimal() else ()
        to = _destination(kind, target)
        is_here = isinstance(to, UnixSocket) or (to and is_loopback(to.host))
        return live.surroundings(root).holders(to) if to and is_here else ()


def _destination(kind: Kind, target: str) -> Destination | None:
    if kind == "socket":
        return UnixSocket(target)
    found = split_target(target, ANY_PORT) if ":" in target else None
    return found and Endpoint(host=found[0], port=found[1], direct=True)


def _why_shut(rules: Rules, kind: Kind, action: Action, target: str) -> Verdict:
    """The kernel reports a denied connection or signal without a reason."""
    if kind == "signal":
        return Verdict(False, "outside")
    if action == "connect" and (to := _destination(kind, target)):
        verdict = judge_connection(rules, to)
        return _UNREACHABLE if verdict.allowed else verdict
    return Verdict(False, "unlisted")


def _is_gits_tidying(syscall: str, path: str) -> bool:
    """`git stash` tries to remove the folder of its temporary index, which is never empty."""
    is_gits = syscall in ("rmdir", "unlinkat") and "/.git/" in f"{path}/"
    return is_gits and os.path.isfile(f"{path}/HEAD") and os.path.isfile(f"{path}/index")

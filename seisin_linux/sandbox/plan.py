"""The plan: how this kernel will enforce one role's rules. It is a value, and making it is pure."""

import os
import stat
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..base.errors import Refusal
from ..base.text import printable
from ..linux.features import Features
from ..policy.rules.crowding import refuse_if_crowded
from ..policy.rules.marks import MarkKind
from ..policy.rules.network.connections import UnixSocket, judge_connection
from ..policy.rules.network.hosts import join_target
from ..policy.rules.paths import ancestors, base_of, within
from ..policy.rules.patterns import Index, Pattern
from ..policy.rules.verdict import Rules
from .limits import later_matches, limits_of, nested_names

LANDLOCK = "Landlock"
BROKER = "broker"

_WRITE_GRANTS = (
    MarkKind.ONLY,
    MarkKind.SCRATCH,
    MarkKind.PROFILE,
    MarkKind.GENERATED,
    MarkKind.OWN_SPACE,
)
_READ_GRANTS = (
    *(
        MarkKind.READABLE,
        MarkKind.WRITES,
        MarkKind.PRIVATE,
        MarkKind.OWN_KEY,
        MarkKind.OWN_RUN,
        MarkKind.OWN_SPACE,
    ),
    *(MarkKind.SCRATCH, MarkKind.PROFILE, MarkKind.DEVICE, MarkKind.GIT_FOLDER),
)

_ANY_COMMITS = (
    "a role with commit = true can commit any content, also for files that it cannot write, and "
    'can move or delete any branch; commit = "own" confines it to its territory'
)
_OWN_COMMITS = 'commit = "own" does not check what a role pushes to a host that it may reach'


class Mode(NamedTuple):
    broker: bool = True
    observe: bool = False
    live: bool = False


class Ruling(NamedTuple):
    """Who enforces one rule of the policy."""

    key: str
    text: str
    line: int | None
    by: str  # Landlock, broker, proxy or supervisor
    why: str = ""  # why Landlock alone cannot


class Plan(NamedTuple):
    features: Features
    mode: Mode
    writable: tuple[str, ...]  # folders in which the role may write everything
    devices: tuple[str, ...]
    readable: tuple[str, ...]
    hidden: tuple[str, ...]  # left out of `readable`
    sockets: tuple[str, ...]
    make: tuple[str, ...]  # folders to make before launch, as a rule needs an inode
    trap_reads: str | None  # why opens for reading go to the broker
    network: bool  # whether the broker can make connections at all
    rulings: tuple[Ruling, ...]
    limits: tuple[str, ...]


def kind_on_disk(path: str) -> str | None:
    """`folder`, `file` or `link` (also on the way there); None if nothing is there."""
    if os.path.realpath(path) != path:
        return "link"
    try:
        return "folder" if stat.S_ISDIR(os.lstat(path).st_mode) else "file"
    except OSError:
        return None


def make_plan(
    rules: Rules,
    features: Features,
    mode: Mode = Mode(),  # noqa: B008 (immutable)
    kind_of: Callable[[str], str | None] = kind_on_disk,
) -> Plan:
    """Refuses a role that could only be run with less confinement than it asks for."""
    refuse_if_crowded(rules)
    planner = _Planner(rules, mode, kind_of)
    rulings = tuple(planner.rulings())
    _refuse_unenforceable(rules, features, mode, rulings)
    hidden = hidden_paths(rules)
    near = planner.near(hidden)
    writable = planner.writable()
    make = [
        folder  # a program may insist on a folder in HOME that it need not write
        for folder in rules.context.folders
        if not within(folder, rules.context.root) or rules.judge("write", folder).allowed
    ]
    if near or not mode.broker:
        make += planner.named_folders()
    limits = list(limits_of(features, mode.broker, bool(near), planner.left_out(writable)))
    if any(map(rules.protected_names.may_lie_in, writable)):
        limits.append(nested_names(mode.broker))
    if not all(pattern.is_tree for pattern in rules.policy.hide):
        limits.append(later_matches(mode.broker))
    if rules.role.commit:
        limits.append(_OWN_COMMITS if rules.role.commit == "own" else _ANY_COMMITS)
    return Plan(
        features,
        mode,
        writable=writable,
        devices=tuple(base_of(p) for p, mark in rules.marks if mark.kind == MarkKind.DEVICE),
        readable=planner.readable(),
        hidden=hidden,
        sockets=_open_sockets(rules, hidden),
        make=tuple(folder for folder in dict.fromkeys(make) if kind_of(folder) is None),
        trap_reads=near if mode.broker else None,
        network=mode.broker and features.getfd,
        rulings=rulings,
        limits=tuple(limits),
    )


def _open_sockets(rules: Rules, hidden: tuple[str, ...]) -> tuple[str, ...]:
    """Listed paths for the floor. A rule covers all below it, so a folder that holds a hidden path
    is left to the broker, which judges each socket in it."""
    return tuple(
        path
        for path in rules.context.sockets
        if path.startswith("/")
        and judge_connection(rules, UnixSocket(path)).allowed
        and not any(within(each, path) for each in hidden)
    )


def hidden_paths(rules: Rules) -> tuple[str, ...]:
    kinds = (MarkKind.KEY, MarkKind.SEALED, MarkKind.HIDDEN, MarkKind.SECRET, MarkKind.PRIVATE)
    paths = dict.fromkeys(base_of(p) for p, mark in rules.marks if mark.kind in kinds)
    return tuple(path for path in paths if not rules.judge("read", path).allowed)


class _Planner:
    def __init__(self, rules: Rules, mode: Mode, kind_of: Callable[[str], str | None]):
        self.rules, self.mode, self.kind_of = rules, mode, kind_of
        self.role, self.root = rules.role, rules.context.root
        self.grants = [
            (pattern, mark)
            for pattern, mark in rules.marks
            if mark.kind in _WRITE_GRANTS
            or (mark.kind in (MarkKind.WRITES, MarkKind.PRIVATE) and mark.role == self.role.name)
        ]

    def _is_folder(self, pattern: Pattern) -> bool:
        kind = self.kind_of(base_of(pattern))
        return pattern.is_tree and (kind == "folder" or (kind is None and pattern.names_a_folder))

    def _revocable(self, folder: str, kind: MarkKind) -> bool:
        """A Landlock rule lasts, so a live run leaves all that the policy grants to the broker."""
        return self.mode.live and (
            kind in (MarkKind.WRITES, MarkKind.PRIVATE) or within(folder, self.root)
        )

    def writable(self) -> tuple[str, ...]:
        folders = (
            base_of(pattern)
            for pattern, mark in self.grants
            if self._is_folder(pattern) and not self._revocable(base_of(pattern), mark.kind)
        )
        whole = {folder: None for folder in folders if self.rules.writes_all_of(folder)}
        # A rule inside another adds nothing, and its folder could be moved out unnoticed.
        return tuple(f for f in whole if whole.keys().isdisjoint(ancestors(f)))

    def named_folders(self) -> list[str]:
        """pytest and mypy hide their cache from git only if they made its folder. So a profile's
        folders in the repository are left to them, where the broker can make those."""
        named = (
            base_of(pattern)
            for pattern, mark in self.grants
            if self._is_folder(pattern)
            and not (
                self.mode.broker
                and mark.kind == MarkKind.PROFILE
                and within(base_of(pattern), self.root)
            )
        )
        return [folder for folder in named if self.rules.judge("write", folder).allowed]

    def left_out(self, writable: tuple[str, ...]) -> list[str]:
        """What profiles and `generated` grant, and Landlock alone cannot."""
        return [
            pattern.text
            for pattern, mark in self.grants
            if mark.kind in (MarkKind.SCRATCH, MarkKind.PROFILE, MarkKind.GENERATED)
            and not any(within(base_of(pattern), folder) for folder in writable)
        ]

    def readable(self) -> tuple[str, ...]:
        paths = ["/"] if self.rules.policy.read == "all" else []
        paths += (
            base_of(pattern)
            for pattern, mark in self.rules.marks
            if pattern.is_tree and mark.kind in _READ_GRANTS and mark.role in ("", self.role.name)
        )
        return tuple(p for p in dict.fromkeys(paths) if self.rules.judge("read", p).allowed)

    def near(self, hidden: tuple[str, ...]) -> str | None:
        """A hidden path beside which files come and go, which rules made at launch cannot cover."""
        if self.rules.policy.read == "territory":
            return 'read = "territory" hides HOME'
        places = [self.root, self.rules.context.home]
        places += (
            base_of(pattern) for pattern, mark in self.grants if mark.kind != MarkKind.OWN_SPACE
        )
        for path in hidden:
            if any(place != "/" and within(path, place) for place in places):
                return f"{self.rules.display(path)} is hidden"
        return next((f"{pattern.text} is hidden" for pattern in self.rules.policy.hide), None)

    def rulings(self) -> Iterator[Ruling]:
        role = self.role
        for key, patterns in (("writes", role.writes), ("private", role.private)):
            for pattern in patterns:
                why = self._beyond_landlock(pattern.anchored(self.root))
                yield Ruling(key, pattern.text, pattern.line, BROKER if why else LANDLOCK, why)
        granted = Index((p, None) for p, mark in self.grants if mark.role)
        taken = [("except", exception.pattern) for exception in role.exceptions]
        for key, pattern in (*taken, *(("never_writes", p) for p in role.never_writes)):
            own = pattern.anchored(self.root)
            inside = any(own.reaches_below(p.prefix) for p, _ in granted.meeting(own.prefix))
            why = "it is an exception inside a granted folder" if inside else ""
            yield Ruling(key, pattern.text, pattern.line, BROKER if why else LANDLOCK, why)
        for pattern, mark in self.grants:
            if mark.kind == MarkKind.ONLY and not self._is_folder(pattern):
                yield Ruling("--only", pattern.text, None, BROKER, "it is not a folder")
        if role.commit == "own":
            yield Ruling("commit", '"own"', role.line, "supervisor", "it checks each commit")
        elif role.commit:
            yield Ruling("commit", "true", role.line, BROKER, "git's folder is only partly open")
        for text, line in role.keys:
            by = "supervisor" if "://" in text else BROKER
            yield Ruling("keys", text, line, by, "it is not a folder territory")
        yield from self._connections()

    def _connections(self) -> Iterator[Ruling]:
        role, context = self.role, self.rules.context
        why = "Landlock knows ports, not hosts"
        for text, line in self.rules.policy.hosts if role.network is None else role.network:
            yield Ruling("network", text, line, "proxy", why)
        yield from (Ruling("network", host, None, "proxy", why) for host in context.hosts)
        for name, host, port, at in role.inject_hosts:
            text = f"{name} to {join_target(host, port).removesuffix(':0')}"
            yield Ruling("inject_hosts", text, at, "proxy", why)
        yield from (Ruling("requests", r.text, r.line, "proxy", why) for r in role.requests)
        line = role.local_ports[0].line if role.local_ports else role.line
        yield from (Ruling("local_ports", str(p), line, BROKER, why) for p in sorted(context.ports))
        if role.local_binding:
            yield Ruling("local_binding", "true", role.line, BROKER, why)
        elif any(profile.loopback_servers for profile in self.rules.profiles):
            yield Ruling("local_binding", "loopback, on a free port", None, BROKER, why)
        for text, line in role.unix_sockets:
            yield Ruling("unix_sockets", text, line, BROKER, "it is not a folder territory")

    def _beyond_landlock(self, pattern: Pattern) -> str:
        folder = base_of(pattern)
        if not pattern.is_tree:
            return "it has a wildcard"
        kind = self.kind_of(folder)
        verdict = self.rules.judge("write", folder)
        if kind == "link" or not (verdict.allowed or verdict.reason == "narrowed"):
            return ""  # it grants nothing
        if not self._is_folder(pattern):
            return "it is a single file" if kind else "it does not exist, and may become a file"
        if exception := self.rules.exception_in(folder, owned=True):
            return f"it holds an exception, {exception.text}"
        return "a live run's territory can change" if self.mode.live else ""


def _refuse_unenforceable(
    rules: Rules, features: Features, mode: Mode, rulings: tuple[Ruling, ...]
) -> None:
    file = rules.policy.path
    if rules.role.fault:
        raise rules.role.fault
    for name, line in rules.context.unfilled:
        raise Refusal(f"${name} has no value", f"pass --var {name}=VALUE", file=file, line=line)
    if not mode.broker and (mode.observe or mode.live):
        flag = "--observe" if mode.observe else "--live"
        raise Refusal(f"{flag} works through the broker", f"leave out --no-broker or {flag}")
    for ruling in rulings:
        rule = f"{ruling.key} = {printable(ruling.text)}"
        if not mode.broker and ruling.by != LANDLOCK:
            cause = f"Landlock alone cannot enforce `{rule}`: {printable(ruling.why)}"
            fix = "leave out --no-broker, or give the role whole folders only, written as `name/**`"
            raise Refusal(cause, fix, file=file, line=ruling.line)
        connects = ruling.key in ("network", "local_ports", "local_binding") or (
            ruling.key == "unix_sockets" and not features.named_sockets
        )
        if connects and not features.getfd:
            cause = f"`{rule}` needs pidfd_getfd(2), which is blocked here"
            fix = "start the container with --cap-add SYS_PTRACE, or allow that call in its profile"
            raise Refusal(cause, fix, file=file, line=ruling.line)

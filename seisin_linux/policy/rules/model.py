"""A policy as a value. Records are named tuples, as `dataclasses` costs every launch 10 ms."""

from typing import Literal, NamedTuple

from ...base.errors import Refusal
from .patterns import Pattern


class Entry(NamedTuple):
    """A string from the policy, with the line that it stands on."""

    text: str
    line: int


class Advice(NamedTuple):
    pattern: Pattern
    sentence: str


class Except(NamedTuple):
    """An exception in a role's `writes`. It takes only from patterns that stand above it."""

    pattern: Pattern
    takes_from: range  # their indexes in `writes`


class Provider(NamedTuple):
    command: tuple[str, ...]
    mode: str | None
    line: int


class KeyHost(NamedTuple):
    """A host that gets an injected key. Port 0 is any."""

    variable: str
    host: str
    port: int
    line: int


class RequestRule(NamedTuple):
    methods: tuple[str, ...]
    host: str
    port: int
    path: str  # without a closing `/`
    text: str
    line: int


class Role(NamedTuple):
    name: str
    line: int = 0
    writes: tuple[Pattern, ...] = ()
    exceptions: tuple[Except, ...] = ()
    never_writes: tuple[Pattern, ...] = ()
    private: tuple[Pattern, ...] = ()
    keys: tuple[Entry, ...] = ()
    key_mode: str | None = None
    env: tuple[str, ...] = ()
    network: tuple[Entry, ...] | None = None  # None: the policy's default hosts
    local_binding: bool = False
    local_ports: tuple[Entry, ...] = ()  # a number or `$NAME`, as text
    reads: tuple[Entry, ...] = ()
    toolchain: tuple[Entry, ...] = ()
    control_files: tuple[str, ...] = ()
    handoff_exempt: tuple[str, ...] = ()  # folders below which no name is protected
    mcp: tuple[str, ...] | None = None  # None: every server
    verify: tuple[str, ...] = ()
    handoff: bool = True
    commit: bool | Literal["own"] = False
    profiles: tuple[Entry, ...] = ()
    unix_sockets: tuple[Entry, ...] = ()  # a path, or `@name` for an abstract socket
    advice: tuple[Advice, ...] = ()
    test: tuple[str, ...] = ()
    test_local_ports: bool = False  # may `compensation` let those tests reach `local_ports`?
    agent: tuple[str, ...] = ()  # how a team starts it
    accepts: tuple[str, ...] = ()  # the roles whose handoffs may do so
    reviewer: tuple[str, ...] | None = None  # reads its change; None: its `agent`, if that is known
    memory: int | None = None  # bytes, for the whole run
    processes: int | None = None
    inject_hosts: tuple[KeyHost, ...] = ()
    requests: tuple[RequestRule, ...] = ()
    fault: Refusal | None = None  # in those two; `run` refuses this role, and the others start

    @property
    def unenforceable(self) -> tuple[Entry, ...]:
        return (Entry(self.fault.cause, self.fault.line or self.line),) if self.fault else ()

    def pattern_lists(self) -> dict[str, tuple[Pattern, ...]]:
        return {
            "writes": self.writes,
            "private": self.private,
            "except": tuple(exception.pattern for exception in self.exceptions),
            "never_writes": self.never_writes,
        }

    def territory_in_words(self) -> list[str]:
        """As the policy orders it: `**`, `not scripts/**`, `scripts/bench`."""
        words = [(e.takes_from.stop, f"not {e.pattern.text}") for e in self.exceptions]
        words += enumerate(pattern.text for pattern in (*self.writes, *self.private))
        return [text for _, text in sorted(words, key=lambda word: word[0])]


NOTIFY_FORMATS = ("text", "slack", "json")


class Notify(NamedTuple):
    url_file: Entry | None = None
    format: str | None = None
    fault: Refusal | None = None  # in the table; `run` and `check` raise it


class Policy(NamedTuple):
    path: str  # absolute, as it was found: the file itself may be a symlink
    root: str  # the real path of the folder that holds it
    digest: str  # 16 hex digits of the SHA-256 of its text
    roles: dict[str, Role]  # in file order
    key_dirs: tuple[Entry, ...] = ()  # relative to the root, absolute, or starting with `~`
    providers: tuple[tuple[str, Provider], ...] = ()  # by scheme
    hosts: tuple[Entry, ...] = ()
    deny_addresses: tuple[Entry, ...] = ()
    scratch: tuple[Entry, ...] | None = None  # None: the baseline profile's
    scratch_folders: tuple[Entry, ...] = ()  # `runtime.scratch`, which adds to those
    generated: tuple[Pattern, ...] = ()
    isolate: str = "none"  # or "credentials", "home"
    read: str = "all"  # or "territory"
    redact: bool = True
    protect_instructions: bool = False
    protect_automation: bool = False
    notify: Notify = Notify()
    inert: tuple[Entry, ...] = ()  # keys and tables that have no effect on Linux
    warnings: tuple[Entry, ...] = ()
    model_key: str = "env"  # or "inject"
    hide: tuple[Pattern, ...] = ()

"""An event as a sentence, and as the JSON object that the interface promises."""

import time

from ..base.text import printable
from .escape import escape
from .event import LOST, Event

EVENT_VERSION = 1

_WHY = {
    "unowned": "no role owns it",
    "outside": "it is outside the repository",
    "protected": "it is protected",
    "never_writes": "it is in this role's never_writes",
    "key": "it is a key that this role does not hold",
    "git": "it is git's data, and this role may not commit",
    "unwrapped": "this role changes git's data only through the `git` that is first on its PATH",
    "shared_tree": "git would change it in a tree that roles share",
    "history": "git would rewrite or drop what this role did not commit",
    "hidden": "it is hidden from this role",
    "narrowed": "--only, --deny or --read-only took it from this run",
    "harmless": "the program can do without it",
    "link": "a hard link would open a file that this role may not change",
    "unreadable": "the broker could not read the call",
    "unreachable": "the policy allows it, but the kernel cannot grant it in this run",
    "unlisted": "the policy does not list it for this role",
    "address": "it leads to an address that is shut",
    "32_bit": "it is a 32-bit program, and a run can make only 64-bit calls; use a 64-bit build",
    "protocol": "this protocol is shut",
    "direct": "the program skipped the run's proxy",
    "request": "no rule in this role's requests admits it",
    "ambiguous": "the server could take it for another request",
    "stand_in": "that key is not injected there",
}
_ID_MAPS = ("/uid_map", "/gid_map", "/setgroups")  # in /proc
_LOST_WHY = {
    "ring": "the kernel's ring buffer was full",
    "journal": "the journal could not be written",
    "queue": "the supervisor's queue was full",
}


def plural(count: int, word: str) -> str:
    return f"{count:,} {word}{'' if count == 1 else 's'}"


def were_lost(count: int) -> str:
    return f"{plural(count, 'event')} {'was' if count == 1 else 'were'} lost"


def describe(event: Event) -> str:
    """One line that is safe to print, such as `denied write a.js: it belongs to backend`."""
    if event.kind == LOST:
        return _describe_gap(event)
    what = " ".join(word for word in (event.verdict, event.action, event.target) if word)
    what += f" ({request})" if (request := request_of(event)) else ""
    why = explain(event)
    times = f" ({event.count:,} times)" if event.count > 1 else ""
    return printable(f"{what}: {why}{times}" if why else what + times)


def request_of(event: Event) -> str | None:
    """The method and path of an HTTP request that the proxy has read."""
    return event.other if event.kind == "network" else None


def _describe_gap(event: Event) -> str:
    if not event.count and event.reason == "journal":
        return "the journal was removed or cut short before this: events of any run may be missing"
    if not event.count:
        return "was not watching from here on: the tracer stopped, and denials may be missing"
    why = _LOST_WHY.get(event.reason or "", event.reason)
    return were_lost(event.count) + (f": {printable(why)}" if why else "")


def explain(event: Event) -> str | None:
    """The reason in words, not yet made safe to print."""
    owners = " and ".join(event.owners)
    if event.reason == "owned" and owners:
        return f"{_subject(event)} belongs to {owners}"
    if event.reason in ("shared_tree", "history") and owners:
        return f"{_WHY[event.reason]}; it belongs to {owners}"
    if event.reason == "private":
        return f"it is private to {owners or 'another role'}"
    if event.reason == "outside" and event.kind not in ("file", "key"):
        return "it is outside this run"
    if event.reason == "outside" and (event.target or "").endswith(_ID_MAPS):
        return "a run cannot set up a user namespace, as a sandbox inside it would"
    if event.reason == "protocol" and skipped_proxy(event):
        return "a run has no DNS, and the program skipped its proxy"
    return _WHY.get(event.reason or "", event.reason)


def skipped_proxy(event: Event) -> bool:
    """The program dialled another machine itself, or asked a name server in order to."""
    asks_dns = event.action == "connect" and (event.target or "").endswith(":53")
    return event.reason == "direct" or (event.reason == "protocol" and asks_dns)


def _subject(event: Event) -> str:
    if event.kind == "network" and event.target:
        return f"port {event.target.rpartition(':')[2]}"
    return "that process" if event.kind == "signal" else "it"


def timestamp(at: int) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(at // 1000))}.{at % 1000:03d}Z"


def as_json(event: Event) -> dict[str, object]:
    """Every string in it is valid Unicode: see `escape`."""
    record: dict[str, object] = {
        "v": EVENT_VERSION,
        "seq": event.seq,
        "at": timestamp(event.at),
        "run": escape(event.run),
        "role": event.role,
        "policy": event.policy,
        "source": event.source or None,
        "verdict": event.verdict,
        "kind": event.kind,
        "action": event.action,
        "syscall": event.syscall,
        "errno": event.errno,
        "target": event.target and escape(event.target),
        "other": event.other and escape(event.other),
        "owners": list(event.owners),
        "reason": event.reason,
        "pid": event.pid,
        "comm": event.comm and escape(event.comm),
        "count": event.count,
    }
    if event.kind == LOST:
        del record["verdict"]
    return record

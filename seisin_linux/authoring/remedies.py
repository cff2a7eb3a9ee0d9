"""What a person can do about a denial, and which denial most likely made a command fail."""

import os
import re
from collections.abc import Sequence

from ..base.errors import Refusal
from ..base.terms import Action
from ..base.text import printable
from ..journal.event import Event
from ..journal.render import describe, skipped_proxy
from ..policy.rules.explaining import destination_of
from ..policy.rules.network.connections import judge_connection
from ..policy.rules.verdict import Rules

MAX_REMEDIES = 3  # at the end of one run
_MAX_LOOKED_AT = 200
_BURST = 2000  # milliseconds; what a failing process is denied next is usually its own clean-up
_INTERRUPTED = (129, 130, 143)  # SIGHUP, SIGINT and SIGTERM

_ID_MAP = re.compile(r"/proc/[^/]+/(uid_map|gid_map|setgroups)")
_OWN_SANDBOX = (
    "the program makes a sandbox of its own from a user namespace, which cannot work inside a run; "
    "switch that off, as Chromium's `--no-sandbox` does"
)
_OWN_HOME = 'for an agent that has no profile, `isolate = "home"` under [runtime] gives it a HOME'
_THROUGH_PROXY = {
    "java": "start `java` from PATH, or give this JVM -Dhttps.proxyHost=127.0.0.1 "
    "-Dhttps.proxyPort=${https_proxy##*:}",
    "ssh": 'start `ssh` from PATH without -F; give scp and sftp `-S "$GIT_SSH"`',
    "node": "keep the run's NODE_OPTIONS, or give the library a proxy agent for $https_proxy",
}
_ANY_CLIENT = (
    "set the program's own proxy option to $https_proxy, which speaks HTTP, CONNECT and SOCKS5; "
    "it must leave names to the proxy (socks5h)"
)


def remedy(rules: Rules, event: Event) -> str | None:
    """For a denial that has no owner to turn to. It is not yet made safe to print."""
    if event.verdict != "denied" or not event.target:
        return None
    if skipped_proxy(event):
        return _THROUGH_PROXY.get(event.comm or "", _ANY_CLIENT)
    optional = {host for profile in rules.profiles for host, _ in profile.optional_hosts}
    if event.kind == "network" and event.target.rpartition(":")[0] in optional:
        return _usual_way(rules, event)  # an agent goes on without such a host, and says nothing
    if event.kind in ("file", "key") and event.action:
        path = os.path.normpath(os.path.join(rules.context.root, event.target))
        return for_path(rules, event.action, path, event.comm or "")
    return None


def for_path(rules: Rules, action: str, path: str, program: str = "") -> str | None:
    """`program` is the name of the process that was denied, where that is known."""
    if _ID_MAP.fullmatch(path):
        return _OWN_SANDBOX
    if pattern := rules.hidden_by(path):
        where = f'"{pattern.text}" in runtime.hide (line {pattern.line}) hides it'
        owners, shown = rules.owners(path), rules.display(path)
        if os.path.isabs(shown) or (action != "read" and owners and rules.role.name not in owners):
            return where  # an entry in `keys` would not help
        return f'{where}; to allow it, add "{shown}" to `keys` of {rules.role.name}'
    verdict = rules.judge("read" if action == "read" else "write", path)
    if verdict.allowed or verdict.reason not in ("outside", "hidden", "unowned"):
        return None
    from . import profile_advice  # it loads a TOML editor

    if found := profile_advice.existing_profile(rules, action, path, program):
        return found
    if verdict.reason == "unowned":
        return None
    role = rules.role.name
    if verdict.reason == "hidden":
        if not (place := profile_advice.settings_folder(rules, path, program)):
            return None
        if action == "read":
            return f'`isolate` hides it; if it holds no secret, add "{place}" to `reads` of {role}'
    elif action == "read":
        return f"to allow it, add it or its folder to `reads` of {role}"
    if profile_advice.is_trusted(rules, path):
        return "programs outside the run rely on it, so let no profile open it"
    advice = profile_advice.new_profile(rules, path, program)
    return f"{advice}; {_OWN_HOME}" if _wants_own_home(rules, path) else advice


def _wants_own_home(rules: Rules, path: str) -> bool:
    is_known_agent = any(profile.commands for profile in rules.profiles)
    is_settings = path.startswith(f"{rules.context.home}/.")
    return is_settings and not is_known_agent and not rules.context.own_home


def closing_lines(rules: Rules, events: Sequence[Event], status: int) -> list[str]:
    """What a run says last: remedies, and if its command failed, the likeliest cause."""
    denials = [event for event in events if event.verdict == "denied"]
    cause = likeliest_cause(denials) if status and status not in _INTERRUPTED else None
    fix = cause and (remedy(rules, cause) or _usual_way(rules, cause))
    found: dict[str, Event] = {}
    distinct = {e.target: e for e in reversed(denials) if e.reason not in ("harmless", "owned")}
    for event in list(distinct.values())[:_MAX_LOOKED_AT]:
        if len(found) < MAX_REMEDIES and (text := remedy(rules, event)) and text != fix:
            found.setdefault(text, event)
    lines = [printable(f"{event.target}: {text}") for text, event in reversed(found.items())]
    if cause:
        lines.append(_blamed(rules, cause, status) + (f"\n  fix: {printable(fix)}" if fix else ""))
    return lines


def likeliest_cause(denials: Sequence[Event]) -> Event | None:
    """The first of the last process's last denials. A harmless one counts if there is no other."""
    suspects = [event for event in denials if event.reason != "harmless"] or denials
    if not suspects:
        return None
    last = suspects[-1]
    return next(e for e in suspects if e.pid == last.pid and last.at - e.at <= _BURST)


def _blamed(rules: Rules, cause: Event, status: int) -> str:
    by = printable(f" (by {cause.comm})") if cause.comm else ""
    if cause.reason != "harmless":
        return f"exit {status}; the likeliest cause: {describe(cause)}{by}"
    what = printable(f"denied {cause.action} {cause.target}")
    return f"exit {status}; most programs do without it, but this may be the cause: {what}{by}"


def _usual_way(rules: Rules, event: Event) -> str | None:
    """For the denials that `remedy` leaves out, as their own line says enough."""
    role = rules.role.name
    if event.kind == "file" and event.reason not in ("owned", "unowned") and event.target:
        path = os.path.normpath(os.path.join(rules.context.root, event.target))
        action: Action = "read" if event.action == "read" else "write"
        return " ".join(rules.judge(action, path).advice) or None
    if event.kind == "file":
        grant = "`seisin-linux requests` shows the grant that would allow it"
        owners = " or ".join(event.owners)
        return f"hand it to {owners} with `seisin-linux handoff`; {grant}" if owners else grant
    if event.reason not in ("owned", "unlisted", "address"):
        return None
    if event.action == "bind":
        return f"set `local_binding = true` for {role}"
    if event.action != "connect" or not event.target:
        return None
    is_path = event.kind == "socket" and not event.target.startswith("@")
    text = os.path.join(rules.context.root, event.target) if is_path else event.target
    try:
        return " ".join(judge_connection(rules, destination_of(text)).advice) or None
    except Refusal:  # a key was masked in the name
        return None

"""What an agent is told of its role and its denials.

A denial says what was denied, whose it is, that trying again will not help, and what to do instead.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..base.text import printable
from ..journal.event import Event
from ..journal.render import describe, skipped_proxy, were_lost
from ..policy.rules.marks import MarkKind
from ..policy.rules.model import Role
from ..policy.rules.verdict import Rules, Verdict

MAX_SHOWN = 8  # denials in one message
MAX_CONTEXT = 10_000  # characters; Claude Code and Codex cut a hook's longer text
_FRAME = 870  # of those, for the opening's fixed sentences
_MAX_PATTERNS = 12
_MAX_ROLES = 30
_MAX_LINE = 400

BLOCKED = "No part of this tool call was carried out."
OPENING = "You are working as the role"
_HAND_OVER = "--reason 'what is wrong, and what should change'"
_NO_WORKAROUND = (
    "Do not work around it in your own files: a patch that offsets a fault elsewhere breaks as "
    "soon as the fault is fixed."
)
_WAIT = (
    "A team is at work here, and starts the owner for you. With --wait the command returns when "
    "the fix is made. If you end first, you are started again then."
)
_ASK = "If you need it, tell the person you work for what was denied and why you need it."

MCP_INSTRUCTIONS = (
    "This repository is divided between roles, and the kernel holds you to yours. Ask here who "
    "owns a file, and hand changes outside your territory to their owner."
)


class Told(NamedTuple):
    """A denial, with what is needed to explain it."""

    event: Event
    path: str | None  # absolute, for a file
    advice: tuple[str, ...]
    repeat: bool
    line: str = ""  # in place of the event's own description
    remedy: str | None = None


def unnamed(event: Event, beside: Mapping[str, Verdict], repeat: bool) -> Told:
    """A save that was denied at a random name: tell of each file that it may have been."""
    owned: dict[str, list[str]] = {}
    advised: dict[str, list[str]] = {}
    for file, verdict in beside.items():
        if verdict.owners:
            owned.setdefault(" and ".join(verdict.owners), []).append(os.path.basename(file))
        for text in verdict.advice:
            advised.setdefault(text, []).append(os.path.basename(file))
    line = f"denied write in {printable(event.target or '')}, at a temporary name"
    line += "".join(f"; {_listed(names, 4)}: owned by {who}" for who, names in owned.items())
    advice = tuple(f"for {_listed(names, 4)}: {text}" for text, names in advised.items())
    return Told(event, "PATH", advice[:MAX_SHOWN], repeat, line)


def opening(rules: Rules, handoffs: str, observing: bool) -> str:
    me = rules.role
    writable = "nothing" if rules.is_read_only else territory(me)
    lines = [f"seisin: {OPENING} {me.name}.", f"You may write: {writable}."]
    others = [role for role in rules.policy.roles.values() if role.name != me.name]
    owners = [f"{role.name} owns: {territory(role)}." for role in others[:_MAX_ROLES]]
    if hidden := _listed([pattern.text for pattern in rules.policy.hide]):
        lines.append(f"Do not read, make or change these, unless they are your keys: {hidden}.")
    room = MAX_CONTEXT - _FRAME - len(handoffs) - sum(map(len, lines[1:]))
    while owners and sum(len(line) + 1 for line in owners) > room:
        owners.pop()
    lines += owners
    if len(others) > len(owners):
        lines.append(f"There are {len(others) - len(owners)} more roles.")
    if any(mark.kind in (MarkKind.ONLY, MarkKind.DENY) for _, mark in rules.context.marks):
        part = "reading" if rules.is_read_only else "a part of your territory"
        lines.append(f"This run was narrowed to {part}.")
    if me.commit == "own":
        lines.append("Git's status, add, commit and stash see only your own files.")
    if observing:
        lines.append("Writes elsewhere are recorded.")
    else:
        lines.append("The kernel denies writes elsewhere in the repository, whatever the tool.")
    lines += [
        "`seisin-linux whose PATH` names a file's owner. When a change belongs in another role's "
        f"file, hand it over: `seisin-linux handoff PATH {_HAND_OVER}`, with `--patch FILE` if you "
        "have one, or the tool `handoff` of the MCP server seisin.",
        _NO_WORKAROUND,
    ]
    return "\n".join(lines) + (f"\n\n{handoffs}" if handoffs else "")


def territory(role: Role) -> str:
    owned = _listed(role.territory_in_words())
    taken = _listed([pattern.text for pattern in role.never_writes])
    return f"{owned}, except {taken}" if owned and taken else owned or "nothing"


def _listed(texts: Sequence[str], most: int = _MAX_PATTERNS) -> str:
    more = len(texts) - most
    return ", ".join(map(printable, texts[:most])) + f" and {more} more" * (more > 0)


def denials(rules: Rules, told: Sequence[Told], *, blocked: bool, has_team: bool = False) -> str:
    shown = sorted(told, key=lambda each: not (each.advice or each.event.owners))[:MAX_SHOWN]
    lines = []
    for each in shown:
        lines.append(
            f"seisin: {'again ' * each.repeat}{_clipped(each.line or describe(each.event))}."
        )
        lines += (f"  Advice from the policy: {printable(text)}" for text in each.advice)
        lines += [f"  Remedy: {_clipped(printable(each.remedy))}."] if each.remedy else []
    if len(told) > len(shown):
        lines.append(f"seisin: and {len(told) - len(shown):,} more denials.")
    if blocked:
        lines.append(BLOCKED)
    if all(skipped_proxy(each.event) for each in told):
        return "\n".join([*lines, "Through the proxy, the hosts that your role lists are open."])
    command = next(filter(None, (_handoff_command(rules, each) for each in shown)), None)
    if command and has_team:
        command += f" --wait\n{_WAIT}"
    if all(each.repeat for each in told):
        return "\n".join([*lines, f"Hand it over: {command}" if command else "Do not try again."])
    lines.append(
        f"This is a limit of your role, {rules.role.name}, and not a fault: trying again, or with "
        "another tool, will not help."
    )
    lines.append(f"Hand the change over to its owner: {command}" if command else _ASK)
    return "\n".join([*lines, _NO_WORKAROUND])


def _clipped(line: str) -> str:
    """The end says whose it is, so a long path loses its middle."""
    half = _MAX_LINE // 2
    return line if len(line) <= _MAX_LINE else f"{line[:half]}…{line[-half:]}"


def _handoff_command(rules: Rules, told: Told) -> str | None:
    event, roles = told.event, rules.policy.roles
    owners = [roles[name] for name in event.owners if name in roles and name != rules.role.name]
    if not told.path or event.reason not in ("owned", "private", "never_writes", "narrowed"):
        return None
    if not any(owner.handoff for owner in owners):
        return None
    plain = printable(told.path) == told.path and len(told.path) < _MAX_LINE
    return f"seisin-linux handoff {shlex.quote(told.path) if plain else 'PATH'} {_HAND_OVER}"


def namesake(role: str, me: str) -> str:
    return (
        f"A subagent named {role} does not have the role {role}. It has that of the agent that "
        f"started it, {me}, and so would any other subagent. Hand the change over, and say so in "
        "your report."
    )


def never_fired(agent: str, version: str | None, tested: str) -> str:
    cause = "Were its hooks switched off?"
    if version != tested:
        which = f"version {printable(version[:40])}" if version else "this version"
        cause = f"Either its hooks are off, or {which} does not run them; {tested} does."
    return (
        f"our hook never fired in {agent}: if it used tools, it was not told whose files it met. "
        f"The kernel still held it to its role. {cause}"
    )


def gap(count: int) -> str:
    what = were_lost(count) if count else "the tracer stopped"
    return f"seisin: {what}, so you may not have been told of every denial."


def notice(text: str) -> str:
    return f"seisin: {text}"


def suspicion(summary: str) -> str:
    return (
        "seisin: before you stop: your change may offset a fault in another role's file, and "
        f"would then break when its owner fixes it.\n{summary}\n"
        f"If so, undo that part and hand the fix over: seisin-linux handoff PATH {_HAND_OVER}\n"
        "If your change is right on its own, say why. You will not be asked again."
    )

"""`handoff` and `handoffs`."""

import os
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...base.durations import parse_duration
from ...base.errors import Refusal
from ...base.text import printable
from ...journal.escape import unescape
from ...policy.parse.load import working_folder
from ..common import JsonFlag, PolicyFlag, StateFlag, open_policy, open_state, print_json, say

if TYPE_CHECKING:
    from ...control.handoff_access import Handoffs

Id = Annotated[str, typer.Argument(metavar="ID", help="From `seisin-linux handoffs`.")]
Json = dict[str, Any]

# `handoffs --policy FILE done ID` means the same as `handoffs done ID --policy FILE`.
_group_flags: dict[str, str | None] = {}


def handoff(
    path: Annotated[str, typer.Argument(metavar="PATH", help="The file that needs a change.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What is wrong, and what to do.")],
    patch: Annotated[
        str | None, typer.Option(metavar="FILE", help="A unified diff to propose; - is stdin.")
    ] = None,
    role: Annotated[
        str | None, typer.Option("--role", metavar="ROLE", help="The sender; needed outside a run.")
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Return when it closes: 0 if it is done, else 1.")
    ] = False,
    timeout: Annotated[str, typer.Option(metavar="TIME", help="How long --wait waits.")] = "30m",
    as_json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Ask the role that owns a file to change it. Prints the handoff's id."""
    from ...teamwork.patches import read_patch

    seconds = parse_duration(timeout, "--timeout")
    if not path:
        raise Refusal("the path is empty", "name the file that needs the change")
    path, diff = os.path.join(working_folder(), path), read_patch(patch) if patch else None
    handoffs = _open(policy, state_dir)
    sent = handoffs.send(role, path, reason, diff)
    if not as_json:
        print(sent["id"], flush=True)
    handed = f"handed {printable(unescape(sent['target']))} to {' or '.join(sent['owners'])}"
    say(f"{handed}; waiting for it" if wait else f"{handed}, whose next run starts with it")
    if wait:
        waited = handoffs.wait(sent["id"], seconds)
        say(waited.message)
        sent = waited.handoff
    if as_json:
        print_json(sent)
    if wait and waited.ending != "done":
        raise typer.Exit(1)


def listing(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Also the closed ones.")] = False,
    role: Annotated[
        str | None, typer.Option("--role", metavar="ROLE", help="Only those that this role sent.")
    ] = None,
    owner: Annotated[
        str | None, typer.Option(metavar="ROLE", help="Only those for this role.")
    ] = None,
    as_json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """List open handoffs; show, finish or decline one."""
    _group_flags.update(policy=policy, state_dir=state_dir)
    if context.invoked_subcommand:
        return
    found = _open(policy, state_dir).select(closed_too=everything, sender=role, owner=owner)
    if as_json:
        print_json(found)
    elif found:
        print("\n".join(map(_describe, found)))
    else:
        say("no handoffs" if everything else "no handoffs are open")


def show(
    id: Id,
    patch: Annotated[bool, typer.Option("--patch", help="Print only its patch.")] = False,
    as_json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Print one handoff in full."""
    one = _open(policy, state_dir).get(id)
    diff = unescape(one["patch"] or "")
    lines = [printable(line.expandtabs()) for line in diff.removesuffix("\n").split("\n") if diff]
    if as_json:
        print_json(one)
    elif not patch:
        print("\n".join([_describe(one), *(f"    | {line}" for line in lines)]))
    elif not one["patch"]:
        raise Refusal(f"handoff {one['id']} has no patch", "leave out --patch to read its reason")
    elif sys.stdout.isatty():
        print("\n".join(lines))
    else:
        sys.stdout.buffer.write(diff.encode(errors="surrogateescape"))


def done(
    id: Id,
    note: Annotated[
        str | None, typer.Option("--note", "--reason", metavar="TEXT", help="What was done.")
    ] = None,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Close a handoff as done. Inside a run, only a role that it is for can."""
    _open(policy, state_dir).finish(id, note)
    say(f"handoff {printable(id)} is done")


def decline(
    id: Id,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why not.")] = None,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Close a handoff without doing it."""
    _open(policy, state_dir).decline(id, reason)
    say(f"handoff {printable(id)} is declined")


def _open(policy: str | None, state_dir: str | None) -> "Handoffs":
    from ...control.handoff_access import Handoffs

    policy = policy or _group_flags.get("policy")
    state_dir = state_dir or _group_flags.get("state_dir")
    return Handoffs(lambda: open_policy(policy), lambda: open_state(policy, state_dir))


def _describe(one: Json) -> str:
    from ...teamwork.handoffs import quoted

    route = f"{one['role']} > {', '.join(one['owners'])}"
    text = f"{one['id']}  {one['status']}  {route}: {printable(unescape(one['target']))}"
    text += f"\n    sent {one['at']}{' with a patch' if one['patch'] else ''}"
    text += f"\n    {one['role']} wrote: {quoted(unescape(one['reason']))}"
    if one["status"] != "open":
        note = f": {quoted(unescape(one['note']))}" if one["note"] else ""
        text += f"\n    {one['status']} by {one['closed_by'] or 'a person'}{note}"
    return text


def _examples(*lines: str) -> str:
    return "Examples:" + "".join(f"\n\nseisin-linux {line}" for line in lines)


def register(app: typer.Typer) -> None:
    send = "handoff src/api/prices.js --reason 'cents are divided by 10'"
    epilog = _examples(send, f"{send} --role frontend --patch fix.diff")
    app.command(rich_help_panel="Teamwork", epilog=epilog)(handoff)
    group = typer.Typer()
    epilog = _examples("handoffs --owner backend", "handoffs --all --json")
    group.callback(invoke_without_command=True, epilog=epilog)(listing)
    group.command(epilog=_examples("handoffs show h-7c9e6679 --patch | git apply"))(show)
    group.command(epilog=_examples("handoffs done h-7c9e6679 --note 'divides by 100'"))(done)
    group.command(epilog=_examples("handoffs decline h-7c9e6679 --reason intended"))(decline)
    app.add_typer(group, name="handoffs", rich_help_panel="Teamwork")

"""`requests`, `grant` and `decline`."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from ...base.errors import Refusal
from ...base.text import printable
from ...policy.parse.load import find_policy, working_folder
from ...policy.rules.context import role_named
from ..common import JsonFlag, PolicyFlag, StateFlag, open_policy, open_state, print_json, say

if TYPE_CHECKING:
    from ...teamwork.requests import Request

Id = Annotated[str, typer.Argument(metavar="ID", help="From `seisin-linux requests`.")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why; kept with the decision.")]


def requests(
    everything: Annotated[bool, typer.Option("--all", help="Also the decided ones.")] = False,
    role: Annotated[str | None, typer.Option(help="Only this role's.")] = None,
    as_json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """List what roles were denied and a person could grant. Exits 1 while any is pending."""
    from ...teamwork import requests as queue

    loaded = open_policy(policy)
    if role is not None:
        role_named(loaded, role)
    state = open_state(policy, state_dir)
    found, notes = queue.read_queue(loaded, state)
    found = [request for request in found if role in (None, request.want.role)]
    pending = [request for request in found if request.status == "pending"]
    if as_json:
        print_json([queue.as_json(request) for request in (found if everything else pending)])
    else:
        if shown := found if everything else pending:
            print("\n".join(_descriptions(shown)), flush=True)
        hint = "answer with `seisin-linux grant ID` or `seisin-linux decline ID`"
        say(f"{len(pending):,} pending; {hint}" if pending else "no requests are pending")
    for note in notes + queue.journal_caveats(state):
        say(note)
    raise typer.Exit(1 if pending else 0)


def _descriptions(requests: list["Request"]) -> list[str]:
    from ...teamwork.temporary_names import is_unnamed

    return [_describe(request, is_unnamed(request.want.target)) for request in requests]


def _describe(request: "Request", is_unnamed: bool) -> str:
    want, decision = request.want, request.decision
    times = "once" if request.denials == 1 else f"{request.denials:,} times"
    owners = f"; it belongs to {', '.join(request.owners)}" if request.owners else ""
    text = f"{request.id}  {request.status}  {want.role}: {want.action} {printable(want.target)}"
    text += f"\n    denied {times}{owners}\n    "
    if decision and decision.status == request.status:
        why = f": {decision.reason}" if decision.reason else ""
        return text + printable(f"{decision.status} by {decision.person}{why}")
    if request.status == "granted":
        return text + "the policy allows it now"
    if request.status == "done":
        return text + "its owner finished the handoff"
    if is_unnamed:
        return text + "a temporary name hid which file in it; name that with `grant --path FILE`"
    if request.entry is None:
        return text + "no pattern names only this path; `grant --folder` gives its folder"
    return text + f"a grant adds to `{request.key}`: {printable(request.entry)}"


def grant(
    id: Id,
    reason: Reason = None,
    file: Annotated[bool, typer.Option("--file", help="One file only: refuse a folder.")] = False,
    folder: Annotated[
        bool, typer.Option("--folder", help="Widen it to the folder that holds the file.")
    ] = False,
    path: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The file, if the request knows only its folder."),
    ] = None,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Add the narrowest entry that serves a request to the policy, with who and why."""
    from ...teamwork import grants

    if file and folder:
        raise Refusal("--file and --folder contradict each other", "give one of them")
    extent = "file" if file else "folder" if folder else None
    state = open_state(policy, state_dir)
    path = path if path is None else os.path.join(working_folder(), path)
    granted = grants.grant(find_policy(policy), state, id, reason, extent=extent, path=path)
    say(granted.describe())
    if granted.entry:
        say("it holds from the role's next run, and at once in a run started with --live")


def decline(
    id: Id, reason: Reason = None, policy: PolicyFlag = None, state_dir: StateFlag = None
) -> None:
    """Take a request off the queue for good. The policy stays as it is."""
    from ...teamwork import grants
    from .handoffs import decline as decline_handoff

    if id.startswith("h-"):
        decline_handoff(id, reason, policy, state_dir)
        return
    request = grants.decline(open_policy(policy), open_state(policy, state_dir), id, reason)
    want = request.want
    say(f"declined {request.id}: {want.role} may not {want.action} {printable(want.target)}")


def register(app: typer.Typer) -> None:
    examples: dict[Callable[..., None], tuple[str, ...]] = {
        requests: ("requests", "requests --all --role frontend --json"),
        grant: ("grant r-5d41402a --reason 'owns the price list now'", "grant r-5d41402a --folder"),
        decline: ("decline r-5d41402a --reason 'hand it to backend'",),
    }
    for command, lines in examples.items():
        epilog = "Examples:" + "".join(f"\n\nseisin-linux {line}" for line in lines)
        app.command(rich_help_panel="Teamwork", epilog=epilog)(command)

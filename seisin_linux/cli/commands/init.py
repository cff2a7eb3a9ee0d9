"""`init`: propose a policy, or additions to it."""

import os
import shlex
import sys
from typing import Annotated

import typer

from ...authoring.propose import RoleSource
from ...base.errors import Refusal
from ...base.text import printable
from ..common import JsonFlag, PolicyFlag, StateFlag, open_policy, open_state, print_json, say

_EXAMPLES = """Examples:

seisin-linux init

seisin-linux init --dry-run --from folders

seisin-linux init --from-observations"""
_SHOWN = 20


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Policy", epilog=_EXAMPLES)(init)


def init(
    source: Annotated[
        RoleSource | None,
        typer.Option("--from", help="Where roles come from. Default: what covers the code best."),
    ] = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="Replace the policy, keeping a copy. With --from-observations: add to it.",
        ),
    ] = False,
    from_observations: Annotated[
        bool,
        typer.Option(
            "--from-observations",
            help="Propose additions for what `run --observe` recorded, in seisin.toml.observed.",
        ),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the proposal and write nothing.")
    ] = False,
    json: JsonFlag = False,
    policy: Annotated[
        str | None, typer.Option("--policy", metavar="FILE", help="Default: seisin.toml here.")
    ] = None,
    state_dir: StateFlag = None,
) -> None:
    """Propose a policy from subagents, CODEOWNERS, workspaces or the code folders."""
    if from_observations and source:
        raise Refusal("--from and --from-observations exclude each other", "leave one out")
    if from_observations:
        _extend(policy, state_dir, force=force, dry_run=dry_run, json=json)
    else:
        _create(policy, source, force=force, dry_run=dry_run, json=json)


def _create(
    given: PolicyFlag, source: RoleSource | None, *, force: bool, dry_run: bool, json: bool
) -> None:
    from ...authoring.propose.policy import propose
    from ...authoring.propose.render import as_json, render
    from ...authoring.propose.saving import destination, save

    path = destination(given, replace=force or dry_run)
    proposal = propose(path, source)
    text = render(proposal)
    kept = None if dry_run else save(path, text)
    if json:
        written = None if dry_run else path
        print_json({"v": 1, "written": written, "backup": kept, **as_json(proposal)})
    else:
        print(text, end="", flush=True)
    for note in proposal.notes:
        say(note)
    if kept:
        say(f"kept the old policy as {_shown(kept)}")
    if not dry_run:
        say(f"wrote {_shown(path)} from {proposal.source}; read it, then try:")
        for command in (f"check{_flag(given)}", f"run {proposal.first_role}{_flag(given)} -- sh"):
            print(f"  seisin-linux {command}", file=sys.stderr)
    say(str(proposal.coverage))


def _extend(given: PolicyFlag, state: StateFlag, *, force: bool, dry_run: bool, json: bool) -> None:
    from ...authoring.edit import add_entries
    from ...authoring.observations import learn, write_copy
    from ...journal.escape import escape

    policy, state_dir = open_policy(given), open_state(given, state)
    lessons = learn(policy, state_dir)
    written = None
    if lessons.proposed and not dry_run:
        if force:
            written = add_entries(policy.path, lessons.additions(), state_dir).path
        else:
            written = write_copy(policy, lessons, state_dir)
    if json:
        found = {
            "proposed": [each._asdict() for each in lessons.proposed],
            "left_out": [e._replace(target=escape(e.target))._asdict() for e in lessons.left_out],
        }
        print_json({"v": 1, "written": written, **found, "incomplete": lessons.incomplete})
    else:
        for role, pattern, owners in lessons.proposed:
            shared = f" (shared with {', '.join(owners)})" if owners else ""
            print(f"{role} writes + {printable(pattern)}{shared}", flush=True)
        for role, target, why in lessons.left_out[:_SHOWN]:
            say(printable(f"left out for {role}: {target}: {why}"))
        if len(lessons.left_out) > _SHOWN:
            say(f"left out {len(lessons.left_out) - _SHOWN:,} more; --json lists all")
    if lessons.incomplete:
        say("an observed run lost events, so this may not be all that it needed")
    if not lessons.proposed:
        say("there is nothing to add")
    elif written and force:
        say(f"added these to {_shown(written)}")
    elif written:
        again = f"{_flag(given)}{_flag(state, '--state-dir')}"
        say(f"wrote {_shown(written)}; the policy is unchanged. To adopt the additions:")
        print(f"  seisin-linux init --from-observations --force{again}", file=sys.stderr)


def _shown(path: str) -> str:
    return printable(os.path.relpath(path))


def _flag(value: str | None, name: str = "--policy") -> str:
    return f" {name} {printable(shlex.quote(value))}" if value else ""

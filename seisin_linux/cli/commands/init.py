"""`init`: propose a policy, or additions to it."""

import os
import shlex
import sys
from typing import Annotated

import typer

from ...base.text import printable
from ..common import JsonFlag, PolicyFlag, StateFlag, open_policy, open_state, print_json, say

_EXAMPLES = """Examples:

seisin-linux init

seisin-linux init --dry-run

seisin-linux init --from-observations"""
_SHOWN = 20


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Policy", epilog=_EXAMPLES)(init)


def init(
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
    """Propose a policy from .claude/agents, else CODEOWNERS, else the code folders."""
    if from_observations:
        _extend(policy, state_dir, force=force, dry_run=dry_run, json=json)
    else:
        _create(policy, force=force, dry_run=dry_run, json=json)


def _create(given: PolicyFlag, *, force: bool, dry_run: bool, json: bool) -> None:
    from ...authoring.propose.draft import render
    from ...authoring.propose.project import destination, propose, save

    path = destination(given, replace=force or dry_run)
    draft = propose(path)
    kept = None if dry_run else save(path, render(draft))
    if json:
        roles = [role._asdict() for role in draft.roles]
        written = None if dry_run else path
        about = {"source": draft.source, "roles": roles, "notes": draft.notes}
        print_json({"v": 1, "written": written, "backup": kept, **about})
    else:
        sys.stdout.write(render(draft))
        sys.stdout.flush()
    for note in draft.notes:
        say(note)
    if dry_run:
        return
    if kept:
        say(f"kept the old policy as {_shown(kept)}")
    say(f"wrote {_shown(path)} from {draft.source}; read it, then try:")
    role = next((role for role in draft.roles if role.writes), draft.roles[0]).name
    for command in (f"check{_flag(given)}", f"run {role}{_flag(given)} -- sh"):
        print(f"  seisin-linux {command}", file=sys.stderr)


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

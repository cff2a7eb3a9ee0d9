"""`changes` and `undo`."""

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from ...base.errors import Refusal
from ...base.text import printable
from .. import filters
from ..common import JsonFlag, PolicyFlag, StateFlag, open_root, open_state, print_json, say

if TYPE_CHECKING:
    from ...changes.history import RunChanges
    from ...changes.listing import FileChange

_CHANGES = """Examples:

seisin-linux changes

seisin-linux changes --role frontend --since 12h --path src/web

seisin-linux changes --patch > last-run.patch"""
_UNDO = """Exits 1, and changes nothing, if somebody else has changed one of the files. Examples:

seisin-linux undo --dry-run

seisin-linux undo --role frontend

seisin-linux undo src/web/cart.js"""

RoleFlag = Annotated[
    str | None, typer.Option("--role", metavar="ROLE", help="Only the runs of this role.")
]


def changes(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A run's id. Default: the last.")
    ] = None,
    patch: Annotated[bool, typer.Option("--patch", help="Print a diff for `git apply`.")] = False,
    role: RoleFlag = None,
    since: filters.SinceFlag = None,
    path: filters.PathFlag = None,
    json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """List the files that a run added, modified, removed or renamed; with --since, each run's."""
    from ...changes import history

    if patch and json:
        raise Refusal("--patch and --json are two forms of output", "give one of them")
    store = history.open_store(open_root(policy))
    chosen = filters.Filters(since=since, path=path).parse(policy)
    records = history.choose(store, open_state(policy, state_dir), run, role, chosen.since)
    reports = [history.report(record, chosen.path) for record in records]
    if not reports:
        say("no run is on record" + (" that matches" if run or role or since else ""))
    elif path and not any(each.changes for each in reports):
        say("no change matches --path, whose pattern starts at the repository's root")
    if json:
        print_json([history.as_json(each.record, c) for each in reports for c in each.changes])
    elif patch:
        missing = [_print_patch(each) for each in reports]
        raise typer.Exit(1 if any(missing) else 0)
    else:
        for each in [each for each in reports if each.changes] or reports[-1:]:
            _print_report(each)


def _print_report(report: "RunChanges") -> None:
    from ...changes.wording import counted, name_of
    from ...journal.times import local_time

    header, outcome = report.record.header, report.outcome
    state = ", killed" if outcome.end.killed else ""
    if outcome.is_open:
        state = ", still going" if report.record.is_live() else ", interrupted: run it again"
    print(f"{name_of(header)}, {local_time(header.started)}{state}: {counted(header, outcome.end)}")
    for change in report.changes:
        print(f"  {_describe(change)}")


def _describe(change: "FileChange") -> str:
    from ...changes.wording import remark_on

    entry, text = change.entry, printable(change.path)
    state = entry and (entry.after if entry.after.mode else entry.before)
    if change.kind == "generated" or (state and state.is_folder):
        text += "/"
    if change.source:
        text = f"{printable(change.source.path)} -> {text}"
    remark = remark_on(change)
    return f"{change.kind:9} {text}" + (f" ({remark})" if remark else "")


def _print_patch(report: "RunChanges") -> bool:
    """True if the patch lacks something."""
    from ...changes.reports.patch import Missing, Patcher, for_terminal

    patcher, lacks = Patcher(report.record), False
    for change in report.changes:
        try:
            patch = patcher.patch(change)
            sys.stdout.buffer.write(for_terminal(patch) if sys.stdout.isatty() else patch)
        except Missing as missing:
            say(f"the patch lacks {printable(change.path)}: {missing}")
            lacks = True
    return lacks


def undo(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN] [PATH...]", help="Default: the last run, and all that it changed."
        ),
    ] = None,
    role: RoleFlag = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also overwrite what has changed since.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")] = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Put back the files that a run changed, and leave the work of other runs alone."""
    from ...changes import history
    from ...changes.reports.commits import commits_made
    from ...changes.undo import Undo
    from ...changes.wording import name_of
    from ...journal.render import plural

    root, state = open_root(policy), open_state(policy, state_dir)
    store = history.open_store(root)
    record, paths = history.to_undo(store, root, state, words or [], role)
    with ExitStack() as cleanup:
        undoing = Undo(store, record, cleanup)
        plan = undoing.plan(paths)
        if plan.conflicts and not force:
            _say_each("will not undo", plan.conflicts)
            say("nothing was changed; name the other paths, or overwrite these with --force")
            raise typer.Exit(1)
        done = undoing.carry_out(plan) if plan.chosen and not dry_run else None
    failed = plan.unkept | (done.failed if done else {})
    undone = [change for change in plan.changes if change.path not in failed]
    for change in undone:
        print(f"{'would undo' if dry_run else 'undid'} {_describe(change)}")
    sys.stdout.flush()
    _say_each("cannot undo", failed)
    for folder in done.left if done else ():
        say(f"left {printable(folder)}/, which holds files that are generated or not the run's")
    left = "would leave" if dry_run else "left"
    for folder, count in plan.outcome.end.generated.items() if not paths else ():
        say(f"{left} {plural(count, 'generated path')} in {printable(folder)}/")
    for commit in commits_made(state, record):
        # Not `git revert`, which refuses once the files are restored.
        say(f"{left} commit {commit} to git: to take it back there, commit the restored files")
    if done:
        lost = f", but for {plural(done.end.unkept, 'file')}" if done.end.unkept else ""
        say(f"undid {name_of(record.header)}; `seisin-linux undo {done.id}` takes this back{lost}")
    elif not (undone or failed):
        say(f"there is nothing to undo in {name_of(record.header)}")
    raise typer.Exit(1 if failed else 0)


def _say_each(what: str, reasons: dict[str, str]) -> None:
    for path, why in sorted(reasons.items()):
        say(f"{what} {printable(path)}: {why}")


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Journal", epilog=_CHANGES)(changes)
    app.command(rich_help_panel="Journal", epilog=_UNDO)(undo)

"""`tail`, and `log` with its subcommands."""

import os
import sys
from contextlib import closing, suppress
from typing import Annotated

import typer

from ...base.errors import Refusal
from ...policy.rules.git.main_checkout import former_state_dir
from .. import filters as flags
from ..common import JsonFlag, PolicyFlag, StateFlag, open_root, open_state, print_json, say
from ..progress import Progress

_RECENT = 50

_TAIL = """Examples:

seisin-linux tail -f

seisin-linux tail --role frontend --owner backend --since 12h

seisin-linux tail --path src/api -n 5 --json"""
_RUNS = """Examples:

seisin-linux log runs --since 12h

seisin-linux log runs --role frontend --json"""
_VERIFY = """Examples:

seisin-linux log verify

seisin-linux log verify --head "$(cat kept-head.txt)"

seisin-linux log verify --sign ~/.ssh/id_ed25519 > head.sig"""
_PRUNE = """Examples:

seisin-linux log prune --before 30d

seisin-linux log prune --keep 100000 --dry-run"""


CountFlag = Annotated[
    int | None,
    typer.Option(
        "-n",
        "--lines",
        metavar="N",
        min=0,
        help=f"How many. Default: {_RECENT}, or all with --run or --since.",
    ),
]


def _how_many(count: int | None, chosen: flags.Filters) -> int | None:
    return _RECENT if count is None and not (chosen.run or chosen.since) else count


def _state(context: typer.Context, policy: str | None, state_dir: str | None) -> str:
    """The two flags may also stand before the subcommand."""
    outer = context.parent.params if context.parent else {}
    return open_state(policy or outer.get("policy"), state_dir or outer.get("state_dir"))


def _former(context: typer.Context, policy: str | None, state_dir: str | None) -> str | None:
    outer = context.parent.params if context.parent else {}
    if state_dir or outer.get("state_dir"):
        return None
    return former_state_dir(open_root(policy or outer.get("policy")))


def tail(
    context: typer.Context,
    follow: Annotated[bool, typer.Option("-f", "--follow", help="Wait for more.")] = False,
    count: CountFlag = None,
    role: flags.RoleFlag = None,
    owner: flags.OwnerFlag = None,
    run: flags.RunFlag = None,
    path: flags.PathFlag = None,
    source: flags.SourceFlag = None,
    verdict: flags.VerdictFlag = None,
    since: flags.SinceFlag = None,
    until: flags.UntilFlag = None,
    harmless: flags.HarmlessFlag = False,
    json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Show recent denials with their owners, and any gap in what was seen."""
    from ...journal import listing

    chosen = flags.Filters(role, owner, run, path, source, verdict, since, until)
    if name := context.invoked_subcommand:
        if chosen.words() or follow or json or harmless or count is not None:
            raise Refusal(f"these flags are not those of `log {name}`", f"put flags after `{name}`")
        return
    has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    text = listing.coloured_line if has_colour else listing.plain_line
    listing.tail(
        open_state(policy, state_dir),
        chosen.parse(policy),
        last=_how_many(count, chosen),
        forever=follow,
        line=listing.json_line if json else text,
        out=sys.stdout,
        say=say,
        fold=not (harmless or json),
    )


def runs(
    context: typer.Context,
    count: CountFlag = None,
    role: flags.RoleFlag = None,
    run: flags.RunFlag = None,
    since: flags.SinceFlag = None,
    until: flags.UntilFlag = None,
    json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """List runs: their command, their tracer, and how they ended."""
    from ...journal.listing import run_as_json, run_table
    from ...journal.query import read_runs

    chosen = flags.Filters(role=role, run=run, since=since, until=until)
    found = read_runs(_state(context, policy, state_dir), chosen.parse())
    last = _how_many(count, chosen)
    shown = found if last is None else found[max(0, len(found) - last) :]
    if json:
        print_json([run_as_json(each) for each in shown])
    elif found:
        print("\n".join(run_table(shown)))
    else:
        say("no run is recorded" + (" that matches" if chosen.words() else ""))
    if len(shown) < len(found):
        say(f"these are the last {len(shown):,} of {len(found):,}; -n shows more")


def verify(
    context: typer.Context,
    head: Annotated[
        str | None,
        typer.Option(
            metavar="ROW:HASH", help="A head that was printed earlier and kept elsewhere."
        ),
    ] = None,
    sign: Annotated[
        str | None, typer.Option(metavar="KEY", help="Print the head signed with this SSH key.")
    ] = None,
    signed_head: Annotated[
        str | None, typer.Option(metavar="FILE", help="A head that --sign printed earlier.")
    ] = None,
    signers: Annotated[
        str | None, typer.Option(metavar="FILE", help="Who may sign, as ssh's allowed signers.")
    ] = None,
    json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Check the hash chain, and print its head. Exits 1 at the first row that does not fit."""
    from ...base.text import printable
    from ...journal.coverage import cut_end
    from ...journal.integrity.audit import audit
    from ...journal.render import plural

    with closing(Progress("verifying")) as progress:
        done = audit(
            _state(context, policy, state_dir),
            former=_former(context, policy, state_dir),
            head=head,
            signed_head=signed_head,
            signers=signers,
            key=sign,
            progress=progress,
        )
    found = done.chain
    if json:
        print_json(
            {
                "ok": not found.broken,
                "rows": found.rows,
                "pruned": found.pruned,
                "head": None if found.broken else str(found.head),
                "broken": found.broken and found.broken._asdict(),
                "signer": done.signer,
                "signed": done.signed,
            }
        )
    elif found.broken:
        print(f"broken: {printable(found.broken.sentence)}")
    else:
        pruned = f", after {found.pruned:,} pruned" if found.pruned else ""
        matched = ", and the kept head is in it" if done.against_head else ""
        matched += f", signed by {printable(done.signer)}" if done.signer else ""
        holds = f"the chain holds: {plural(found.rows, 'row')}{pruned}{matched}"
        if done.signed:
            say(holds)
            print(done.signed, end="")
        else:
            print(f"{holds}\nhead {found.head}")
    for sentence in () if found.broken else cut_end(_state(context, policy, state_dir)):
        say(sentence)
    raise typer.Exit(1 if found.broken else 0)


def prune(
    context: typer.Context,
    before: Annotated[
        str | None, typer.Option(metavar="TIME", help="Remove what is older: a date, or 30d, 2w.")
    ] = None,
    keep: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="Keep the last N events."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Remove the oldest rows, and those runs' records of changes. The rest still verifies."""
    from ...base.text import printable
    from ...changes.pruning import prune_with_journal
    from ...journal.integrity import prune as pruning
    from ...journal.render import plural
    from ...journal.times import parse_time

    if before is None and keep is None:
        raise Refusal("nothing says what to remove", "give --before TIME or --keep N")
    state = _state(context, policy, state_dir)
    moment = None if before is None else parse_time(before, "--before")
    with closing(Progress("verifying")) as progress:
        done = pruning.prune(
            state, before=moment, keep=keep, dry_run=dry_run, progress=progress, say=say
        )
    records = size = 0
    with suppress(Refusal):  # with --state-dir alone there may be no repository
        root = open_root(policy or (context.parent.params["policy"] if context.parent else None))
        through = None if keep is None else done.through
        records, size = prune_with_journal(root, state, moment, through, dry_run)
    if json:
        print_json(done._asdict() | {"dry_run": dry_run, "records": records, "record_bytes": size})
        return
    verb = "would remove" if dry_run else "removed"
    print(f"{verb} {plural(done.rows, 'row')}")
    if records:
        say(f"{verb} {plural(records, 'record')} of changes, {plural(size, 'byte')}")
    if done.held_by:
        say(f"kept all since the start of run {printable(done.held_by)}, which has not ended")


def register(app: typer.Typer) -> None:
    app.command("tail", epilog=_TAIL, rich_help_panel="Journal")(tail)
    log = typer.Typer(
        help="The same as `tail`; also lists runs, and verifies and prunes the journal."
    )
    log.callback(invoke_without_command=True, epilog=_TAIL)(tail)
    log.command(epilog=_RUNS)(runs)
    log.command(epilog=_VERIFY)(verify)
    log.command(epilog=_PRUNE)(prune)
    app.add_typer(log, name="log", rich_help_panel="Journal")

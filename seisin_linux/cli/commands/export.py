"""`export`."""

from contextlib import closing, suppress
from enum import StrEnum
from typing import Annotated

import typer

from ...base.errors import Refusal
from .. import filters as flags
from ..common import PolicyFlag, StateFlag, open_root, open_state, say
from ..progress import Progress

_EXAMPLES = """Examples:

seisin-linux export --format html --since 12h -o report.html

seisin-linux export --format csv --owner backend -o backend.csv

seisin-linux export -f --format ocsf -o denials.ocsf.jsonl

seisin-linux export -f --format otlp --to "$COLLECTOR_URL\""""


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"
    ocsf = "ocsf"
    otlp = "otlp"
    syslog = "syslog"
    html = "html"


def export(
    format: Annotated[
        Format | None, typer.Option(help="Default: jsonl, or what --to speaks.")
    ] = None,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="FILE", help="Default: stdout.")
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="URL", help="otlp: http or https. syslog: tcp, tls, udp or unix."),
    ] = None,
    follow: Annotated[
        bool, typer.Option("-f", "--follow", help="Resume where it stopped, and wait for more.")
    ] = False,
    bookmark: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Where -f keeps its place. Default: the state folder."),
    ] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="With -f: start from the first row again.")
    ] = False,
    role: flags.RoleFlag = None,
    owner: flags.OwnerFlag = None,
    run: flags.RunFlag = None,
    path: flags.PathFlag = None,
    source: flags.SourceFlag = None,
    verdict: flags.VerdictFlag = None,
    since: flags.SinceFlag = None,
    until: flags.UntilFlag = None,
    harmless: Annotated[
        bool, typer.Option("--harmless", help="List harmless denials in html, as all others do.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="The same as --format jsonl.")] = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Write the journal's events for a log system, a spreadsheet or a browser."""
    from ...journal.export import job as exporting

    if json and format not in (None, Format.jsonl):
        raise typer.BadParameter("--json and --format name two formats")
    chosen = flags.Filters(role, owner, run, path, source, verdict, since, until)
    job = exporting.ExportJob(
        open_state(policy, state_dir),
        chosen.parse(policy),
        format=Format.jsonl if json else format,
        output=None if output in ("-", "") else output,
        to=to,
        follow=follow,
        filter_words=chosen.words(),
        bookmark=bookmark,
        restart=restart,
        harmless=harmless,
    )
    if format == Format.html:
        from ...changes.reports.overview import Overview

        with suppress(Refusal):  # with --state-dir alone there may be no repository
            overview = Overview(open_root(policy))
            job = job._replace(changes_of=lambda runs: overview.of(runs, job.filter.path))
    prints_data = not (job.output or to or format == Format.html)
    with closing(Progress("exporting", prints_data=prints_data)) as progress:
        rejected = exporting.export(job, say, progress)
    raise typer.Exit(1 if rejected else 0)


def register(app: typer.Typer) -> None:
    app.command(epilog=_EXAMPLES, rich_help_panel="Journal")(export)

"""One export: from the journal, through a format, to a file or a receiver."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple, Protocol
from urllib.parse import SplitResult, urlsplit

from ...base.errors import Refusal
from ...base.text import printable
from .. import chain, folder
from ..coverage import OVERTAKEN, LiveCoverage, caveats, cut_end
from ..event import Event
from ..listing import json_line
from ..query import Batch, Filter, Run, batches, read_runs
from ..reading import is_inside_run, reading
from . import csv, files, ocsf, otlp, syslog
from .bookmark import Bookmark, Position, default_path
from .collector import Collector
from .relay import PORTS, Relay
from .report import ReportedRun, page
from .retry import Retry
from .tally import Tally

_ENCODERS: dict[str, files.Encode] = {
    "jsonl": lambda events: "".join([json_line(event) + "\n" for event in events]).encode(),
    "csv": csv.encode,
    "ocsf": ocsf.encode,
    "otlp": otlp.encode,
    "syslog": syslog.encode,
}
_SCHEMES = {"http": "otlp", "https": "otlp"} | dict.fromkeys(PORTS, "syslog")
_URLS = "http(s)://HOST:PORT for otlp; tcp://, tls://, udp://HOST:PORT or unix:///PATH for syslog"


class ExportJob(NamedTuple):
    state_dir: str
    filter: Filter
    format: str | None = None  # None: what `to` speaks, else jsonl
    output: str | None = None
    to: str | None = None
    follow: bool = False
    filter_words: str = ""  # the filter as it was typed: `15m` is another time at each start
    bookmark: str | None = None
    restart: bool = False
    harmless: bool = False  # the report lists harmless denials too, as every other format does
    changes_of: Callable[[Sequence[Run]], Mapping[str, ReportedRun]] = lambda runs: {}


class Sink(Protocol):
    rejected: int

    def send(self, events: Sequence[Event]) -> None: ...


Say = Callable[[str], None]
Progress = Callable[[int, int], None]


def export(job: ExportJob, say: Say, progress: Progress) -> int:
    """Returns how many events the receiver rejected."""
    url = _parse_url(job.to) if job.to is not None else None
    suffix = os.path.splitext(job.output or "")[1][1:].lower()
    if not job.format and suffix in ("csv", "html"):
        say(f"writing jsonl, the default; for {suffix}, add --format {suffix}")
    job = job._replace(format=job.format or (_SCHEMES[url.scheme] if url else "jsonl"))
    _refuse_conflicts(job, url)
    try:
        with ExitStack() as stack:
            if job.format == "html":
                _write_page(job, progress)
                return 0
            bookmark = _open_bookmark(job, stack)
            if bookmark:
                job = job._replace(filter=_with_first_since(job.filter, bookmark))
            sink = _open_sink(job, url, bookmark, stack, say)
            _pump(job, sink, bookmark, say, progress)
            return sink.rejected
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refusal(
            f"cannot write the export: {error.strerror}",
            "check the folder, its permissions and its free space",
            file=printable(error.filename if job.follow and error.filename else job.output or ""),
        ) from None


def _parse_url(text: str) -> SplitResult:
    try:
        url = urlsplit(text)
        host = (url.hostname or "").encode("idna")
        has_place = url.path and not url.netloc if url.scheme == "unix" else host and url.port != 0
        if url.scheme in _SCHEMES and has_place and text.isprintable() and " " not in url.netloc:
            if url.username:
                fix = "put them in OTEL_EXPORTER_OTLP_HEADERS, as Authorization=..."
                raise Refusal("--to cannot hold credentials", fix)
            return url
    except ValueError:
        pass
    raise Refusal(f"--to cannot send to '{printable(text[:200])}'", f"give {_URLS}")


def _refuse_conflicts(job: ExportJob, url: SplitResult | None) -> None:
    if url and job.output:
        raise Refusal("-o and --to name two destinations", "give one of them")
    if url and job.format != _SCHEMES[url.scheme]:
        raise Refusal(f"{job.format} cannot be sent to {url.scheme}://", f"use -o, or give {_URLS}")
    if job.follow and job.format == "html":
        raise Refusal("a page cannot be added to", "leave out -f, or use `watch`")
    if (job.bookmark or job.restart) and not job.follow:
        raise Refusal("--bookmark and --restart belong to -f", "add -f")
    paths = [path for path in (job.output, job.bookmark) if path]
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise Refusal("-o and --bookmark name one file", "name another --bookmark, or none")
    for path in paths:
        parent, name = os.path.split(os.path.realpath(path))
        if parent == job.state_dir and (
            ".db" in name or name.startswith((folder.LIVE, folder.SPOOL))
        ):
            raise Refusal("this would overwrite the state", "name another file", file=path)


def _open_bookmark(job: ExportJob, stack: ExitStack) -> Bookmark | None:
    if not job.follow or (is_inside_run() and not job.bookmark):
        return None
    destination = job.to or (job.output and os.path.abspath(job.output))
    name = f"{job.format} {destination} {job.filter_words}"
    path = job.bookmark or default_path(job.state_dir, name)
    return stack.enter_context(closing(Bookmark(path, restart=job.restart)))


def _with_first_since(filter: Filter, bookmark: Bookmark) -> Filter:
    """`--since 1h` must not skip what happened while the export was down for longer."""
    since, saved = filter.since, bookmark.place.since
    if since is not None and saved is not None:
        since = min(since, saved)
    bookmark.save(bookmark.place._replace(since=since))
    return filter._replace(since=since)


def _open_sink(
    job: ExportJob, url: SplitResult | None, bookmark: Bookmark | None, stack: ExitStack, say: Say
) -> Sink:
    if url:
        retry = Retry(url._replace(query="").geturl(), job.follow, say)
        receiver = Collector(url, retry) if job.format == "otlp" else Relay(url, retry)
        stack.callback(receiver.close)
        return receiver
    header = csv.header() if job.format == "csv" else b""
    encode = _ENCODERS[job.format or "jsonl"]
    if job.output and bookmark and (files.is_plain(job.output) or os.path.isfile(job.output)):
        return files.GrowingFile(job.output, header, encode, bookmark)
    if job.output and job.follow:
        return files.Stream(stack.enter_context(open(job.output, "ab")), header, encode)
    return files.Stream(stack.enter_context(files.replacing(job.output)), header, encode)


def _pump(
    job: ExportJob, sink: Sink, bookmark: Bookmark | None, say: Say, progress: Progress
) -> None:
    after = _resume(job.state_dir, bookmark.place, say) if bookmark else 0
    live: LiveCoverage | None = None
    source = batches(job.state_dir, job.filter, after=after, forever=job.follow)
    for batch in _shown(source, after, progress):
        if batch.events:
            sink.send(batch.events)
        if batch.overtaken:
            say(OVERTAKEN)
        if bookmark and batch.seq and (batch.events or batch.seq != bookmark.place.seq):
            digest = _row_hash(job.state_dir, batch.seq) or ""
            bookmark.save(Position(batch.seq, digest, since=job.filter.since))
        if not live and batch.seq == batch.end:
            runs = read_runs(job.state_dir, job.filter, after=after)
            live = LiveCoverage(job.state_dir, job.filter, runs)
            for sentence in [*caveats(runs), *cut_end(job.state_dir)]:
                say(sentence)
        for sentence in live.news(batch) if live and job.follow else ():
            say(sentence)


def _shown(source: Iterable[Batch], after: int, progress: Progress) -> Iterator[Batch]:
    """Reports progress until the reader has first caught up."""
    is_behind = True
    for batch in source:
        if is_behind:
            progress(batch.seq - after, batch.end - after)
        is_behind = is_behind and batch.seq < batch.end
        yield batch


def _row_hash(state_dir: str, seq: int) -> str | None:
    with reading(state_dir) as db:
        return chain.hash_of(db, seq) if db else None


def _resume(state_dir: str, place: Position, say: Say) -> int:
    if not place.seq:
        return 0
    if _row_hash(state_dir, place.seq) == place.hash:
        say(f"resuming after row {place.seq:,}; --restart starts from the first")
        return place.seq
    say(
        f"row {place.seq:,}, where this export stopped, was pruned or the journal replaced:"
        " events since then may be missing; starting from the oldest row"
    )
    return 0


def _write_page(job: ExportJob, progress: Progress) -> None:
    with files.replacing(job.output) as file:
        tally = Tally(fold=not job.harmless)
        for batch in _shown(batches(job.state_dir, job.filter), 0, progress):
            tally.add(batch.events)
        runs = read_runs(job.state_dir, job.filter)
        file.write(page(tally, runs, job.filter, job.filter_words, job.changes_of).encode())

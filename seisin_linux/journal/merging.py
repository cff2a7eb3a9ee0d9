"""Copies the runs of one journal into another, each once. The source is only read.

The table `merged` holds the number and hash of the last row taken from each source. It changes in
the same transaction as the rows, so a kill neither loses a row nor doubles one.
"""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from sqlite3 import Connection, Error

from . import chain, folder
from .escape import escape, unescape
from .event import Event
from .faults.refusals import refusal_for
from .reading import reading
from .runs import select_runs
from .schema import CONTEXT_COLUMNS, PRUNE, Writable, snapshot
from .selection import EVERYTHING

_PAGE = 10_000
_ROWS = f"""
SELECT at, target, other, pid, count, {CONTEXT_COLUMNS}
FROM entries CROSS JOIN contexts ON id = context WHERE seq > ? AND kind != '{PRUNE}' ORDER BY seq
"""


def merge(source_dir: str, state_dir: str, label: str) -> bool:
    """False, with nothing copied, while a run of the source is live.

    A run whose id is taken gets `.label` added to it.
    """
    with reading(source_dir) as source:
        if not source:
            return True
        if any(run.state == "running" for run in select_runs(source, source_dir, EVERYTHING)):
            return False
        try:
            folder.prepare(state_dir)
            with (
                closing(folder.LiveFile(state_dir)) as live,
                closing(Writable(state_dir, live)) as store,
                snapshot(source),
            ):
                _copy(source, store.db, label)
                live.announce(max(live.known_end(), chain.head(store.db)[0]))
                store.checkpoint()
        except (OSError, Error) as error:
            raise refusal_for(error, state_dir) from None
    return True


def _copy(source: Connection, db: Connection, label: str) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        db.execute("CREATE TABLE IF NOT EXISTS merged (hash TEXT PRIMARY KEY, seq INTEGER)")
        known = db.execute("SELECT seq, hash FROM merged").fetchall()
        after = max((seq for seq, hash in known if chain.hash_of(source, seq) == hash), default=0)
        taken = {run for (run,) in db.execute("SELECT DISTINCT run FROM contexts")}
        rows, links = _rows(source, after, taken, label), chain.Chain()
        while page := list(islice(rows, _PAGE)):
            links.extend(db, page)
        db.execute("INSERT OR IGNORE INTO merged (seq, hash) VALUES (?, ?)", chain.head(source))


def _rows(source: Connection, after: int, taken: set[str], label: str) -> Iterator[Event]:
    names = CONTEXT_COLUMNS.split(", ")
    for at, target, other, pid, count, *context in source.execute(_ROWS, [after]):
        fields = dict(zip(names, map(unescape, context), strict=True))
        run, owners = fields.pop("run"), fields.pop("owners")
        yield Event(
            at=at,
            run=f"{run}.{label}" if escape(run) in taken else run,
            owners=tuple(owners.split(",")) if owners else (),
            target=unescape(target),
            other=unescape(other),
            pid=pid,
            count=count,
            **fields,  # type: ignore[arg-type]  # the stored words, whatever version wrote them
        )

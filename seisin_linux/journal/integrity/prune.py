"""Removing the oldest rows. A chained row records each cut, so the rest still verifies."""

import json
from collections.abc import Callable
from contextlib import closing
from sqlite3 import Connection
from typing import NamedTuple

from ...base.errors import Refusal
from .. import cache, chain, folder
from ..backlog import now
from ..escape import escape
from ..event import Event
from ..faults.kinds import SET_ASIDE
from ..reading import reading
from ..render import plural
from ..runs import select_runs
from ..schema import PRUNE, Writable
from ..selection import EVERYTHING, Selection
from ..times import local_time
from .verify import Progress, verify

_STEP = 50_000  # rows to a transaction: live runs wait for no longer than that takes


class Pruning(NamedTuple):
    rows: int
    through: int  # the last row removed
    held_by: str | None  # an unfinished run whose rows were kept


def prune(
    state_dir: str,
    *,
    before: int | None = None,
    keep: int | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
    say: Callable[[str], None] = lambda sentence: None,
) -> Pruning:
    """Remove rows that are older than `before` and are not among the last `keep` events."""
    with reading(state_dir) as db:
        if not db:
            return Pruning(rows=0, through=0, held_by=None)
        checked = verify(state_dir, progress=progress)
        if checked.broken:
            raise Refusal(
                f"{checked.broken.sentence}, and pruning could erase the evidence",
                SET_ASIDE,
                file=folder.database_path(state_dir),
            )
        cut = _wanted_cut(db, checked.pruned, checked.head.seq, before, keep)
        if before is not None and (sentence := _misdated(db, cut, before)):
            say(sentence)
        cut, held_by = _spare_unfinished_runs(db, state_dir, cut)
        if cut > checked.pruned and not dry_run:
            _remove(state_dir, checked.pruned, cut)
            cache.forget_all(state_dir)
        return Pruning(
            rows=max(0, cut - checked.pruned),
            through=max(cut, checked.pruned),
            held_by=held_by,
        )


def _wanted_cut(db: Connection, pruned: int, end: int, before: int | None, keep: int | None) -> int:
    cut = end
    if before is not None:
        (first,) = db.execute("SELECT min(seq) FROM entries WHERE at >= ?", [before]).fetchone()
        cut = min(cut, first - 1) if first else cut
    if keep is not None:
        cut = min(cut, Selection(db, EVERYTHING).start_of_last(keep, pruned, end))
    return cut


def _misdated(db: Connection, cut: int, before: int) -> str | None:
    """The chain can lose only its oldest rows, so one late date keeps all the rows after it."""
    first = db.execute("SELECT at FROM entries WHERE seq = ?", [cut + 1]).fetchone()
    if not first or first[0] < before:
        return None
    statement = "SELECT count(*) FROM entries WHERE seq > ? AND at < ?"
    (older,) = db.execute(statement, (cut, before)).fetchone()
    is_future = first[0] > now()
    if not older and not is_future:
        return None
    return (
        f"row {cut + 1:,} is dated {local_time(first[0])}{', in the future' * is_future}, and rows"
        f" go only from the oldest on: it stays, with {plural(older, 'older row')} after it."
        " --keep N prunes without regard to dates"
    )


def _spare_unfinished_runs(db: Connection, state_dir: str, cut: int) -> tuple[int, str | None]:
    """Keep the start row of an unfinished run: without it, nobody could tell if it is alive."""
    held_by = None
    statement = "SELECT 1 FROM contexts JOIN entries ON context = id WHERE run = ? AND seq > ?"
    for run in reversed(select_runs(db, state_dir, EVERYTHING)):
        if run.state == "ended" or run.first_seq > cut:
            continue
        if run.state == "running" or db.execute(statement, (escape(run.id), cut)).fetchone():
            cut, held_by = run.first_seq - 1, run.id
    return cut, held_by


def _remove(state_dir: str, pruned: int, cut: int) -> None:
    with closing(folder.LiveFile(state_dir)) as live, closing(Writable(state_dir, live)) as store:
        for through in (*range(pruned + _STEP, cut, _STEP), cut):
            _remove_through(store.db, through)
            store.db.executescript("PRAGMA incremental_vacuum")
            # A cut end must still be seen by the next run, which records it.
            live.announce(max(live.known_end(), chain.head(store.db)[0]))
        store.checkpoint()


def _remove_through(db: Connection, seq: int) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        row = db.execute("SELECT hash FROM entries WHERE seq = ?", [seq]).fetchone()
        if not row:
            return  # another prune was faster
        detail = json.dumps({"seq": seq, "hash": row[0]})
        record = Event(
            at=now(),
            run="",
            role="",
            policy="",
            source="",
            verdict=None,
            kind=PRUNE,
            target=PRUNE,
            other=detail,
            count=0,
        )
        chain.Chain().extend(db, [record])
        db.execute("DELETE FROM entries WHERE seq <= ?", [seq])
        # A run that still has rows may be alive, and its writer remembers its contexts.
        db.execute(
            "DELETE FROM contexts WHERE run NOT IN"
            " (SELECT run FROM contexts WHERE EXISTS (SELECT 1 FROM entries WHERE context = id))"
        )

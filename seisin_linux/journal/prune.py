"""Removing the oldest rows. A chained row records each cut, so the rest still verifies."""

import json
import os
from contextlib import closing
from sqlite3 import Connection
from typing import NamedTuple

from ..base.errors import Refusal
from . import chain, folder
from .escape import escape
from .event import Event
from .reading import reading
from .runs import select_runs
from .schema import PRUNE, Writable
from .selection import EVERYTHING, Selection
from .verify import Progress, verify
from .writer import now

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
) -> Pruning:
    """Remove rows that are older than `before` and are not among the last `keep` events."""
    with reading(state_dir) as db:
        if not db:
            return Pruning(0, 0, None)
        checked = verify(state_dir, progress=progress)
        if checked.broken:
            raise Refusal(
                f"{checked.broken.sentence}, and pruning could erase the evidence",
                "move journal.db* out of the state folder; the next run starts a new journal",
                file=folder.database_path(state_dir),
            )
        cut = _wanted_cut(db, checked.pruned, checked.head.seq, before, keep)
        cut, held_by = _spare_unfinished_runs(db, state_dir, cut)
        if cut > checked.pruned and not dry_run:
            _remove(state_dir, checked.pruned, cut)
        return Pruning(max(0, cut - checked.pruned), max(cut, checked.pruned), held_by)


def _wanted_cut(db: Connection, pruned: int, end: int, before: int | None, keep: int | None) -> int:
    cut = end
    if before is not None:
        (first,) = db.execute("SELECT min(seq) FROM entries WHERE at >= ?", [before]).fetchone()
        cut = min(cut, first - 1) if first else cut
    if keep is not None:
        cut = min(cut, Selection(db, EVERYTHING).start_of_last(keep, pruned, end))
    return cut


def _spare_unfinished_runs(db: Connection, state_dir: str, cut: int) -> tuple[int, str | None]:
    """Only its start row tells that a run is alive, or that it crashed."""
    held_by = None
    statement = "SELECT 1 FROM contexts JOIN entries ON context = id WHERE run = ? AND seq > ?"
    for run in reversed(select_runs(db, state_dir, EVERYTHING)):
        if run.state == "ended" or run.first_seq > cut:
            continue
        if run.state == "running" or db.execute(statement, (escape(run.id), cut)).fetchone():
            cut, held_by = run.first_seq - 1, run.id
    return cut, held_by


def _remove(state_dir: str, pruned: int, cut: int) -> None:
    live = folder.open_live(state_dir)
    try:
        with closing(Writable(state_dir, live)) as store:
            for through in (*range(pruned + _STEP, cut, _STEP), cut):
                _remove_through(store.db, through)
                store.db.executescript("PRAGMA incremental_vacuum")
                os.utime(live)
            store.checkpoint()
    finally:
        os.close(live)


def _remove_through(db: Connection, seq: int) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        row = db.execute("SELECT hash FROM entries WHERE seq = ?", [seq]).fetchone()
        if not row:
            return  # another prune was faster
        detail = json.dumps({"seq": seq, "hash": row[0]})
        record = Event(now(), "", "", "", "", None, PRUNE, target=PRUNE, other=detail, count=0)
        chain.Chain(db).extend([record])
        db.execute("DELETE FROM entries WHERE seq <= ?", [seq])
        # A run that still has rows may be alive, and its writer remembers its contexts.
        db.execute(
            "DELETE FROM contexts WHERE run NOT IN"
            " (SELECT run FROM contexts WHERE EXISTS (SELECT 1 FROM entries WHERE context = id))"
        )

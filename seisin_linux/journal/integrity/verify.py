"""Checking the hash chain, and saying what happened to the first row that does not fit it."""

import json
import re
from collections.abc import Callable, Iterator
from sqlite3 import Connection, DatabaseError
from typing import Any, Literal, NamedTuple

from ...base.errors import Refusal
from ..chain import ORIGIN, context_hash, row_hash
from ..faults.kinds import BadRow, is_damage
from ..folder import database_path
from ..reading import reading
from ..schema import CONTEXT_COLUMNS, ENTRY_COLUMNS, PRUNE, snapshot

Progress = Callable[[int, int], None]
Problem = Literal[
    "changed",
    "removed",
    "inserted",
    "reordered",
    "damaged",
    "cut",
    "rewritten",
    "pruned",
    "signature",
]
_STEP = 10_000


class Head(NamedTuple):
    """A row's number and hash: it vouches for that row and all before it."""

    seq: int
    hash: str

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash}"


class Break(NamedTuple):
    seq: int
    problem: Problem
    sentence: str


class ChainCheck(NamedTuple):
    rows: int  # how many fit the chain
    pruned: int  # the last row that `log prune` removed
    head: Head  # of the rows that fit
    broken: Break | None


class _Row(NamedTuple):
    seq: int
    content: tuple[Any, ...]
    hash: str

    def follows(self, previous: str) -> bool:
        return row_hash(previous, *self.content) == self.hash


def parse_head(text: str) -> Head:
    found = re.fullmatch(r"([0-9]{1,18}):([0-9a-f]{64})", text.strip().lower())
    if not found:
        raise Refusal("--head is not of the form ROW:HASH", "give it as `log verify` printed it")
    return Head(int(found[1]), found[2])


def verify(
    state_dir: str, kept: Head | None = None, progress: Progress | None = None
) -> ChainCheck:
    with reading(state_dir) as db:
        if db:
            db.text_factory = lambda raw: raw.decode(errors="backslashreplace")
            with snapshot(db):
                return _verify(db, kept, progress)
    if kept:
        return ChainCheck(0, 0, Head(0, ORIGIN), Break(1, "cut", "the whole journal is gone"))
    fix = "check --policy and --state-dir; the first run makes it"
    raise Refusal("there is no journal to verify", fix, file=database_path(state_dir))


def _verify(db: Connection, kept: Head | None, progress: Progress | None) -> ChainCheck:
    anchor = head = Head(0, ORIGIN)
    try:
        anchor = head = _anchor(db)
        (last,) = db.execute("SELECT max(seq) FROM entries").fetchone()
        broken = None
        for row in _rows(db):
            if row.seq != head.seq + 1 or not row.follows(head.hash):
                broken = _diagnose(db, head, row)
                break
            head = Head(row.seq, row.hash)
            if progress and not row.seq % _STEP:
                progress(row.seq - anchor.seq, last - anchor.seq)
        broken = broken or (kept and _against(db, kept, anchor, head))
        # The chain says nothing of the indexes, and a wrong one would hide rows from a filter.
        if not broken and (found := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise BadRow(" ".join(found.split()))
    except DatabaseError as error:
        if not is_damage(error):
            raise
        broken = Break(head.seq + 1, "damaged", f"the file is damaged ({error})")
    return ChainCheck(head.seq - anchor.seq, anchor.seq, head, broken)


def _anchor(db: Connection) -> Head:
    """Where the chain starts: the newest prune's row, itself in the chain, holds the cut."""
    row = db.execute(
        "SELECT seq, other FROM contexts CROSS JOIN entries ON context = id"
        f" WHERE run = '' AND kind = '{PRUNE}' ORDER BY seq DESC LIMIT 1"
    ).fetchone()
    if not row:
        return Head(0, ORIGIN)
    try:
        cut = json.loads(row[1])
        return Head(int(cut["seq"]), str(cut["hash"]))
    except (ValueError, TypeError, KeyError):
        raise BadRow(f"row {row[0]}, a prune's record, cannot be read") from None


def _rows(db: Connection) -> Iterator[_Row]:
    contexts: dict[object, str] = {}
    statement = f"SELECT {ENTRY_COLUMNS} FROM entries ORDER BY seq"
    for seq, at, number, target, other, pid, count, digest in db.execute(statement):
        if number not in contexts:
            if len(contexts) > _STEP:
                contexts.clear()
            found = db.execute(f"SELECT {CONTEXT_COLUMNS} FROM contexts WHERE id = ?", [number])
            contexts[number] = context_hash(found.fetchone() or ())
        yield _Row(seq, (at, contexts[number], target, other, pid, count), digest)


def _diagnose(db: Connection, head: Head, row: _Row) -> Break:
    """Look for the row that belongs here, and for the place where this one belongs."""
    due = head.seq + 1
    successor: int | None = None
    has_place = is_copy = False
    for other in _rows(db):
        if successor is None and other.follows(head.hash):
            successor = other.seq
        has_place = has_place or row.follows(other.hash)
        is_copy = is_copy or (other.hash == row.hash and other.seq != row.seq)
    if row.seq < due or is_copy or (successor not in (None, row.seq) and not has_place):
        return Break(row.seq, "inserted", f"row {row.seq} was inserted")
    if successor is not None:
        return Break(due, "reordered", f"row {due} was reordered: it now stands at {successor}")
    if row.seq > due:
        more = f", and all up to row {row.seq - 1}" if row.seq > due + 1 else ""
        return Break(due, "removed", f"row {due} was removed{more}")
    return Break(due, "changed", f"row {due} was changed, or another was put in its place")


def _against(db: Connection, kept: Head, anchor: Head, head: Head) -> Break | None:
    if kept.seq > head.seq:
        sentence = f"the end was cut off: rows {head.seq + 1} to {kept.seq} were removed"
        return Break(head.seq + 1, "cut", sentence)
    if kept.seq < anchor.seq:
        sentence = f"row {kept.seq} was pruned, so this head can vouch for nothing"
        return Break(kept.seq, "pruned", sentence)
    row = db.execute("SELECT hash FROM entries WHERE seq = ?", [kept.seq]).fetchone()
    if (row[0] if row else anchor.hash) != kept.hash:
        sentence = f"row {kept.seq} does not have the head's hash: it or one before was rewritten"
        return Break(kept.seq, "rewritten", sentence)
    return None

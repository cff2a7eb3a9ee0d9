import json
import os
import shutil
from pathlib import Path

import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.journal.integrity.prune import prune
from seisin_linux.journal.integrity.verify import verify
from seisin_linux.journal.query import read_events, read_runs
from seisin_linux.journal.writer import Writer, now
from tests.journal.support import denial, json_lines, sql, start, write_many, write_run

STORED = Path(__file__).parent / "format-1"
FIELDS = "at, context, target, other, pid, count, hash"


def shift(first, by):
    return (
        f"UPDATE entries SET seq = -(seq + {by}) WHERE seq >= {first};"
        "UPDATE entries SET seq = -seq WHERE seq < 0;"
    )


def move(old, new):
    return f"UPDATE entries SET seq = {new} WHERE seq = {old};"


def forged(seq):
    return f"INSERT INTO entries VALUES ({seq}, 1, 2, 'forged', '', 1, 1, 'abc');"


@pytest.mark.parametrize(
    ("tampering", "seq", "problem"),
    [
        ("UPDATE entries SET target = 'x' WHERE seq = 5", 5, "changed"),
        ("UPDATE entries SET target = CAST(x'ff' AS TEXT) WHERE seq = 5", 5, "changed"),
        ("UPDATE entries SET other = 'x' WHERE seq = 5", 5, "changed"),
        ("UPDATE entries SET at = at + 1 WHERE seq IN (4, 7)", 4, "changed"),
        ("UPDATE entries SET count = NULL WHERE seq = 5", 5, "changed"),
        ("UPDATE entries SET pid = 7 WHERE seq = 5", 5, "changed"),
        ("UPDATE entries SET hash = NULL WHERE seq = 5", 5, "changed"),
        ("UPDATE entries SET context = 99 WHERE seq = 5", 5, "changed"),
        ("UPDATE entries SET other = replace(other, 'ebpf', 'off')", 1, "changed"),
        ("UPDATE entries SET other = '{}' WHERE target = 'end'", 12, "changed"),
        ("UPDATE contexts SET owners = 'nobody' WHERE kind = 'file'", 2, "changed"),
        ("DELETE FROM entries WHERE seq = 5", 5, "removed"),
        ("DELETE FROM entries WHERE seq <= 3", 1, "removed"),
        ("DELETE FROM entries WHERE seq = 5;" + shift(6, -1), 5, "changed"),
        (shift(5, 1) + forged(5), 5, "inserted"),
        (forged(0), 0, "inserted"),
        (forged(13), 13, "changed"),
        (f"INSERT INTO entries SELECT 13, {FIELDS} FROM entries WHERE seq = 4", 13, "inserted"),
        (move(5, 99) + move(6, 5) + move(99, 6), 5, "reordered"),
        (move(3, 99) + move(9, 3) + move(99, 9), 3, "reordered"),
        (move(5, 13), 5, "reordered"),
    ],
)
def test_verify_names_the_first_row_that_was_tampered_with(state, tampering, seq, problem):
    write_many(state, 10)
    assert not verify(state).broken
    sql(state, tampering)
    assert verify(state).broken[:2] == (seq, problem)


def test_an_index_that_hides_rows_from_filters_is_found(state):
    write_many(state, 10)
    edit = "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = {} WHERE name LIKE '%_time'"
    sql(state, edit.format("sql || ' WHERE seq != 5'"))
    sql(state, "REINDEX")
    sql(state, edit.format("replace(sql, ' WHERE seq != 5', '')"))
    assert verify(state).broken.problem == "damaged"


def test_a_kept_head_shows_a_cut_off_end_and_a_rewritten_chain(shop, state):
    write_many(state, 10)
    head = shop.cli("log", "verify").stdout.split()[-1]
    write_run(state, run="later")
    assert shop.cli("log", "verify", "--head", head).returncode == 0

    sql(state, "DELETE FROM entries WHERE seq > 9")
    assert shop.cli("log", "verify").returncode == 0
    cut = shop.cli("log", "verify", "--head", head)
    assert (cut.returncode, "rows 10 to 12 were removed" in cut.stdout) == (1, True)

    write_many(state, 10, run="cover")
    rewritten = json.loads(shop.cli("log", "verify", "--json", "--head", head).stdout)
    assert (rewritten["ok"], rewritten["broken"]["problem"]) == (False, "rewritten")

    shutil.rmtree(state)
    assert shop.cli("log", "verify", "--head", head).returncode == 1
    assert shop.cli("log", "verify").returncode == 2


def test_pruning_frees_space_and_keeps_the_chain_checkable(shop, state):
    write_many(state, 5000, run="old")
    old_head = verify(state).head
    write_many(state, 3, run="new")
    head, size = verify(state).head, os.path.getsize(f"{state}/journal.db")
    assert "would remove" in shop.cli("log", "prune", "--keep", 3, "--dry-run").stdout
    assert verify(state).head == head

    assert shop.cli("log", "prune", "--keep", 3).stdout == "removed 5,003 rows\n"
    assert [event.run for event in read_events(state)] == ["new"] * 3
    assert os.path.getsize(f"{state}/journal.db") < size / 5
    assert not verify(state, head).broken
    assert verify(state, old_head).broken.problem == "pruned"

    sql(state, "DELETE FROM entries WHERE seq = 5004")
    assert verify(state).broken[:2] == (5004, "removed")


def test_pruning_everything_again_and_again_leaves_a_journal_that_works(state):
    for _ in range(3):
        write_many(state, 5)
        assert prune(state, keep=0).rows
        assert (list(read_events(state)), read_runs(state)) == ([], [])
        assert not verify(state).broken


def test_pruning_by_age_removes_only_what_is_older(state):
    later = now() + 100_000
    write_run(state, [denial("old"), denial("new", at=later), denial("late report")])
    prune(state, before=later)
    assert [event.target for event in read_events(state)] == ["new", "late report"]


def test_pruning_spares_a_live_run(state):
    write_many(state, 5, run="old")
    writer = Writer(state, start("live"))
    writer.append([denial(run="live")])
    assert prune(state, keep=0) == (7, 7, "live")
    writer.append([denial(run="live")])
    writer.finish(0)
    assert (len(list(read_events(state))), verify(state).broken) == (2, None)


def test_pruning_does_not_erase_signs_of_tampering(state):
    write_many(state, 5)
    sql(state, "UPDATE entries SET target = 'x' WHERE seq = 3")
    with pytest.raises(Refusal, match="row 3 was changed"):
        prune(state, keep=0)


def test_a_stored_journal_of_format_1_opens_verifies_and_grows(shop, state):
    """Never make these files again: users hold journals just like them."""
    os.mkdir(state)
    shutil.copy(STORED / "journal.db", state)
    head = (STORED / "head.txt").read_text()
    assert shop.cli("log", "verify", "--head", head).returncode == 0
    expected = json_lines((STORED / "events.jsonl").read_text())
    assert all(old.items() <= new.items() for old, new in zip(expected, shop.events(), strict=True))
    runs = [(run.id, run.state, run.watched) for run in read_runs(state)]
    assert runs == [("kinds", "ended", False), ("names", "ended", True), ("cut", "crashed", False)]
    write_run(state, [denial()])
    assert shop.cli("log", "verify", "--head", head).returncode == 0

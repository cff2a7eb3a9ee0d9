import json
import os
import random
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.journal import writer as writer_module
from seisin_linux.journal.integrity.verify import verify
from seisin_linux.journal.query import read_events, read_runs
from seisin_linux.journal.writer import Writer
from tests.journal.support import (
    Lines,
    denial,
    json_lines,
    python,
    sql,
    start,
    write_many,
    write_run,
)
from tests.support import need, wait_for

SIXTEEN = """
import os
for number in range(16):
    if not os.fork():
        run = f"run{number}"
        writer = Writer(argv[0], start(run))
        for batch in range(30):
            writer.append([denial(f"{run}/{batch * 10 + n}", run) for n in range(10)])
        os._exit(bool(writer.finish(0)))
print(sum(os.wait()[1] for _ in range(16)))
"""


def test_sixteen_writers_and_their_readers_lose_and_repeat_nothing(shop, state):
    tail = shop.start("tail", "-f", "--json")
    followed = Lines(tail.stdout)
    Lines(tail.stderr).wait("following")
    exported = Lines(shop.start("export", "-f").stdout)
    writers = python(SIXTEEN, state)
    snapshots = [shop.events()]
    while writers.poll() is None:
        snapshots.append(shop.events())
    assert writers.stdout.read() == "0\n"

    events = shop.events()
    for run in (f"run{number}" for number in range(16)):
        targets = [event["target"] for event in events if event["run"] == run]
        assert targets == [f"{run}/{n}" for n in range(300)]
    assert json_lines("".join(followed.wait_count(4800))) == events
    assert json_lines("".join(exported.wait_count(4800))) == events
    assert all(snapshot == events[: len(snapshot)] for snapshot in snapshots)
    assert shop.cli("log", "verify").returncode == 0


def write_until_killed(state, run, acknowledgements):
    try:
        writer = Writer(state, start(run))
        while writer.append([denial(run=run)] * 20):
            os.write(acknowledgements, b".")
    finally:
        os._exit(1)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_hundred_kills_cost_no_committed_row(tmp_path):
    chance = random.Random(7)
    committed = {}
    for number in range(100):
        # A new folder now and then, so that some kills fall while a journal is being made.
        state, run = str(tmp_path / str(number // 10)), f"run{number}"
        reader, writer = os.pipe()
        if not (pid := os.fork()):
            write_until_killed(state, run, writer)
        os.close(writer)
        with open(reader, "rb") as acknowledgements:
            seen = acknowledgements.read(1) if number % 2 else b""
            time.sleep(chance.uniform(0, 0.008))
            os.kill(pid, signal.SIGKILL)
            assert os.waitpid(pid, 0)[1] == signal.SIGKILL
            committed[state, run] = 20 * len(seen + acknowledgements.read())
        assert all(run.state == "crashed" for run in read_runs(state))
    for (state, name), count in committed.items():
        held = sum(run.denials for run in read_runs(state) if run.id == name)
        assert held in (count, count + 20)
    assert not any(verify(state).broken for state in {state for state, _ in committed})


FULL_DISK = """
import os
from seisin_linux.journal import writer as module
from seisin_linux.journal.query import read_events, read_runs
from seisin_linux.journal.integrity.verify import verify
from seisin_linux.base.errors import Refusal

disk, frees = argv
state = f"{disk}/state"
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "none", disk], check=True)
module.BACKLOG = 3000
writer = Writer(state, start())
assert writer.append([denial("before")])
subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True)
accepted = [writer.append([denial(f"{b}/{n}") for n in range(1000)]) for b in range(5)]
report = {"accepted": accepted, "fault": writer.fault}
try:
    Writer(state, start("late"))
except Refusal as refusal:
    report["refusal"] = refusal.cause
if frees == "yes":
    os.remove(f"{disk}/filler")
report["unwritten"] = writer.finish(0)
report["runs"] = [(run.state, run.denials, run.lost) for run in read_runs(state)]
report["gaps"] = [(e.reason, e.count) for e in read_events(state) if e.kind == LOST]
print(json.dumps(report | {"broken": verify(state).broken}))
"""


@pytest.mark.parametrize(("frees", "lost"), [("yes", 2000), ("no", 5000)])
def test_a_full_disk_is_reported_and_what_it_cost_is_counted(tmp_path, frees, lost):
    need(os.geteuid() == 0, "root, to mount a small disk")
    process = python(FULL_DISK, tmp_path, frees, before=["unshare", "--mount"])
    assert json.loads(process.communicate()[0]) == {
        "accepted": [False] * 5,
        "fault": "the journal's disk is full",
        "refusal": "the journal's disk is full",
        "unwritten": lost,
        "runs": [["ended", 5001 - lost, lost]],
        "gaps": [["journal", lost]],
        "broken": None,
    }


def test_events_wait_while_the_journal_is_locked(state, monkeypatch):
    monkeypatch.setattr(writer_module, "BACKLOG", 2)
    writer = Writer(state, start())
    with closing(sqlite3.connect(f"{state}/journal.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert not writer.append([denial("a")])
        assert not writer.append([denial("b"), denial("c", count=4), denial("d")])
        assert "locked" in writer.fault
        assert list(read_events(state)) == []
    assert writer.append(())
    assert (writer.fault, writer.finish(0)) == (None, 5)
    assert [(e.target, e.count) for e in read_events(state)] == [("a", 1), ("b", 1), (None, 5)]
    assert not verify(state).broken


@pytest.mark.parametrize("removed", [".", "journal.db"])
def test_a_journal_removed_during_a_run_is_made_again_with_the_gap(shop, state, removed):
    writer = Writer(state, start())
    writer.append([denial("gone", count=3)])
    tail = shop.start("tail", "-f")
    lines = Lines(tail.stdout)
    lines.wait("gone")
    shutil.rmtree(state) if removed == "." else os.remove(f"{state}/{removed}")
    assert writer.append([denial("after")])
    lines.wait("after")
    lines.wait("3 events were lost")
    assert writer.finish(0) == 3
    assert not verify(state).broken


def newer(state):
    sql(state, "PRAGMA user_version = 2")


def foreign(state):
    shutil.rmtree(state)
    os.mkdir(state)
    sql(state, "CREATE TABLE recipes (name)")


def garbage(state):
    Path(state, "journal.db").write_bytes(random.Random(1).randbytes(9000))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(newer, "newer than"), (foreign, "not a seisin-linux journal"), (garbage, "damaged")],
)
def test_a_journal_that_we_cannot_use_is_refused_untouched(shop, state, spoil, cause):
    write_run(state, [denial()])
    spoil(state)
    before = Path(state, "journal.db").read_bytes()
    with pytest.raises(Refusal, match=cause):
        Writer(state, start("r2"))
    for command in (["tail"], ["export"], ["log", "verify"], ["log", "prune", "--keep", 0]):
        done = shop.cli(*command)
        assert (done.returncode, cause in done.stderr, "fix:" in done.stderr) == (2, True, True)
    assert Path(state, "journal.db").read_bytes() == before


def test_damage_in_the_middle_is_named_and_costs_no_earlier_export(shop, state):
    write_many(state, 3000)
    path = Path(state, "journal.db")
    data = bytearray(path.read_bytes())
    page = data.index(b"src/api/1500") // 4096 * 4096
    data[page : page + 4096] = b"\xff" * 4096
    path.write_bytes(data)
    checked = shop.cli("log", "verify")
    assert (checked.returncode, "damaged" in checked.stdout) == (1, True)
    shop.write({"out.jsonl": "earlier"})
    done = shop.cli("export", "-o", "out.jsonl")
    assert (done.returncode, "damaged" in done.stderr) == (2, True)
    assert shop.read("out.jsonl") == "earlier"
    assert not list(shop.root.glob(".seisin-export*"))


def test_a_reader_that_stalls_does_not_make_the_log_grow(shop, state):
    write_many(state, 5000)
    stalled = shop.start("export")
    wait_for(stalled.stdout.readline)
    write_many(state, 10, run="r2")
    assert os.path.getsize(f"{state}/journal.db-wal") == 0

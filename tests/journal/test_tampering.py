"""Each way of removing, cutting, replacing or locking the journal's files while a run writes."""

import fcntl
import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.journal import chain
from seisin_linux.journal import writer as writer_module
from seisin_linux.journal.coverage import caveats, cut_end
from seisin_linux.journal.integrity.verify import verify
from seisin_linux.journal.query import batches, read_events, read_runs
from seisin_linux.journal.writer import Writer, now
from tests.journal.support import Lines, denial, python, start, write_run

DATABASE, LOG, INDEX, LIVE = "journal.db", "journal.db-wal", "journal.db-shm", "journal.live"
# Each is a process of its own, as SQLite shares its files and locks within one.
RUN = """
import seisin_linux.journal.writer as module
module._PATIENCE = 0.1
writer = Writer(argv[0], start(argv[1]))
for line in sys.stdin:
    writer.rest() if line == "rest\\n" else writer.append([denial(line.strip(), argv[1])])
    print(flush=True)
writer.finish(0)
"""


class Run:
    def __init__(self, state, name, source=RUN):
        self.process = python(source, state, name, stdin=subprocess.PIPE)

    def do(self, line):
        print(line, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline(), f"it died with {self.process.wait()}"

    def end(self):
        self.process.communicate()
        assert self.process.returncode == 0


def replace(path):
    shutil.copy(path, f"{path}.copy")
    os.rename(f"{path}.copy", path)


ACTS = {
    "remove": os.remove,
    "empty": lambda path: os.truncate(path, 0),
    "halve": lambda path: os.truncate(path, os.path.getsize(path) // 2),
    "replace": replace,
}
CASES = [(act, (name,)) for act in ACTS for name in (DATABASE, LOG, INDEX, LIVE)]
CASES += [("remove", (LOG, INDEX)), ("remove", (DATABASE, LOG, INDEX, LIVE))]


@pytest.mark.parametrize("is_idle", [True, False], ids=["idle", "busy"])
@pytest.mark.parametrize(("act", "names"), CASES, ids=[f"{a}-{'+'.join(n)}" for a, n in CASES])
def test_no_denial_vanishes_when_a_file_is_tampered_with(tmp_path, act, names, is_idle):
    state = str(tmp_path)
    write_run(state, [denial("old", "old")], "old")
    first = Run(state, "first")
    first.do("before")
    if is_idle:
        first.do("rest")
    for name in names:
        ACTS[act](tmp_path / name)
    second = Run(state, "second")
    second.do("other")
    second.end()
    first.do("after")
    first.end()
    events = list(read_events(state))
    targets = [event.target for event in events if event.target]
    assert targets.count("other") == targets.count("after") == 1
    assert sum(event.count for event in events if event.run == "first") == 2
    assert "old" in targets or any(not event.count for event in events)
    assert {run.state for run in read_runs(state)} == {"ended"}
    assert not verify(state).broken and not list(tmp_path.glob("*spool*"))


def test_a_run_that_is_alone_outlives_an_emptied_index(state):
    """The index is mapped into memory, so to touch it would mean SIGBUS."""
    run = Run(state, "first")
    run.do("before")
    os.truncate(f"{state}/{INDEX}", 0)
    run.do("after")
    run.end()
    assert [event.target for event in read_events(state)] == ["before", "after"]


def test_the_rows_of_a_killed_run_that_went_with_the_log_leave_a_gap(shop, state):
    write_run(state, [denial()])
    run = Run(state, "killed")
    run.do("gone")
    run.process.kill()
    run.process.wait()
    assert not cut_end(state)
    os.remove(f"{state}/{LOG}")
    for command in (["tail"], ["export"], ["log", "verify"]):
        assert "once reached row 5" in shop.cli(*command).stderr
    write_run(state, run="next")
    assert "removed or cut short" in shop.cli("tail").stdout


def test_a_run_whose_journal_is_damaged_leaves_its_events_for_the_next_one(state):
    run = Run(state, "first")
    run.do("before")
    run.do("rest")
    os.remove(f"{state}/{LOG}")
    Path(state, DATABASE).write_bytes(b"garbage" * 1000)
    run.do("after")
    run.end()
    with pytest.raises(Refusal, match="damaged"):
        read_runs(state)
    for path in Path(state).glob("journal.db*"):
        path.unlink()
    write_run(state, run="next")
    assert [(e.target, e.count) for e in read_events(state)] == [("after", 1), (None, 1)]


def test_a_journal_that_was_set_aside_between_runs_leaves_no_gap(state):
    write_run(state, [denial()])
    for path in Path(state).glob("journal.db*"):
        path.unlink()
    write_run(state, run="next")
    assert list(read_events(state)) == []


STOPS_IN_A_COMMIT = """
import os, signal
from seisin_linux.journal import chain
writer = Writer(argv[0], start(argv[1], pid=os.getpid()))
insert = chain._insert
def stop(*arguments):
    chain._insert = insert
    os.kill(os.getpid(), signal.SIGSTOP)
    insert(*arguments)
chain._insert = stop
writer.append([denial("own", argv[1])])
writer.finish(0)
"""


def test_runs_start_and_keep_their_events_while_a_stopped_run_holds_the_lock(shop, state):
    stopped = Run(state, "sleeper", STOPS_IN_A_COMMIT)
    os.waitpid(stopped.process.pid, os.WUNTRACED)
    try:
        done = shop.sh("frontend", "echo x > src/api/prices.js; echo ran", "--run-id", "late")
        waiting = shop.cli("tail").stderr
    finally:
        stopped.process.send_signal(signal.SIGCONT)
    stopped.end()
    assert (done.returncode, done.stdout) == (0, "ran\n"), done.stderr
    assert f"run sleeper (frontend), pid {stopped.process.pid}, which is stopped" in done.stderr
    assert "run late (frontend) has 1 event waiting" in waiting
    assert [event.target for event in read_events(state)] == ["own", "src/api/prices.js"]
    assert [(run.state, run.denials) for run in read_runs(state)] == [("ended", 1)] * 2
    assert not verify(state).broken and not caveats(read_runs(state))


@pytest.mark.parametrize("lock", [fcntl.lockf, fcntl.flock])
@pytest.mark.parametrize("name", [DATABASE, LOG, INDEX, LIVE])
def test_a_lock_on_any_file_costs_no_event(tmp_path, name, lock):
    state = str(tmp_path)
    write_run(state, run="old")
    with open(tmp_path / name, "r+b") as file:
        lock(file, fcntl.LOCK_EX)
        killed = Run(state, "killed")
        killed.do("kept")
        killed.process.kill()
        killed.process.wait()
    write_run(state, run="next")
    assert [event.target for event in read_events(state)] == ["kept"]
    assert [run.state for run in read_runs(state) if run.id == "killed"] == ["crashed"]


def test_a_spool_file_is_committed_once_and_a_torn_line_is_skipped(state, monkeypatch):
    monkeypatch.setattr(writer_module, "_PATIENCE", 0.01)
    writer = Writer(state, start())
    with closing(sqlite3.connect(f"{state}/{DATABASE}")) as other:
        other.execute("BEGIN IMMEDIATE")
        writer.append([denial("a\udcff")])
        writer.finish(3)
    saved = Path(writer.spooled).read_bytes() + b'\n{"start": {"id'
    for name in ("r2", "r3"):
        Path(writer.spooled).write_bytes(saved)
        write_run(state, run=name)
    assert [event.target for event in read_events(state)] == ["a\udcff"]
    assert read_runs(state)[0].status == 3 and not os.path.exists(writer.spooled)


REMOVED_WHILE_OPENING = """
import os
from seisin_linux.journal.query import read_runs
path = f"{argv[0]}/journal.db"
def remove(event, _):
    if event == "sqlite3.connect" and os.path.exists(path):
        os.remove(path)
sys.addaudithook(remove)
print(read_runs(argv[0]))
"""


def test_a_reader_outlives_a_removal_between_finding_the_journal_and_opening_it(state):
    write_run(state, [denial()])
    assert python(REMOVED_WHILE_OPENING, state).communicate()[0] == "[]\n"


def test_a_follower_outlives_the_loss_of_the_log_and_of_its_index(shop, state):
    write_run(state, [denial("old", "old")], "old")
    run = Run(state, "first")
    lines = Lines(shop.start("tail", "-f", stderr=subprocess.STDOUT).stdout)
    lines.wait("following the journal")
    run.do("before")
    lines.wait("write before")
    for name in (LOG, INDEX):
        os.remove(f"{state}/{name}")
    run.do("after")
    run.end()
    lines.wait("write after")
    lines.wait("1 event was lost")


@pytest.mark.parametrize("bug", [TypeError("x"), sqlite3.ProgrammingError("x")])
def test_a_bug_of_ours_does_not_read_as_damage(state, monkeypatch, bug):
    def fail(*_):
        raise bug

    monkeypatch.setattr(chain, "head", fail)
    with pytest.raises(Refusal, match="an unexpected error in seisin-linux") as refused:
        Writer(state, start())
    assert "damaged" not in str(refused.value)


def test_prune_says_that_a_row_from_the_future_is_in_its_way(shop, state, monkeypatch):
    day = 86_400_000
    monkeypatch.setattr("seisin_linux.journal.backlog.now", lambda: now() + 400 * day)
    write_run(state, [denial(at=now() - 90 * day)])
    done = shop.cli("log", "prune", "--before", "30d")
    assert done.stdout == "removed 0 rows\n"
    assert "row 1 is dated" in done.stderr and "in the future" in done.stderr


@pytest.mark.parametrize(("act", "names"), CASES, ids=[f"{a}-{'+'.join(n)}" for a, n in CASES])
def test_a_confined_run_keeps_each_denial_or_leaves_a_gap(shop, state, act, names):
    script = "echo > src/api/before; read line; echo > src/api/after"
    run = shop.start("run", "frontend", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    Lines(run.stderr).wait("denied write src/api/before")
    for name in names:
        ACTS[act](Path(state, name))
    run.stdin.close()
    assert run.wait() == 2
    events = shop.events()
    assert "src/api/after" in [event["target"] for event in events]
    assert sum(event["count"] for event in events) == 2  # the first is kept, or counted as lost


FROM_INSIDE = """
import fcntl, glob, os
files = [open(path) for path in sorted(glob.glob(".seisin/journal.*"))]
denied = 0
for file in files:
    for lock, kind in ((fcntl.flock, fcntl.LOCK_EX), (fcntl.lockf, fcntl.LOCK_SH)):
        try:
            lock(file, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            pass
    for act in (os.remove, lambda p: os.truncate(p, 0), lambda p: os.rename(p, "src/web/x")):
        try:
            act(file.name)
        except PermissionError:
            denied += 1
print(len(files), denied)
"""


def test_a_role_can_only_lock_the_files_and_that_costs_no_event(any_shop):
    done = any_shop.py("frontend", FROM_INSIDE)
    assert done.stdout == "4 12\n", done.stderr
    any_shop.sh("frontend", "true")  # it commits what the locks kept waiting
    assert sum(event["count"] for event in any_shop.events()) == 12


def test_whoever_follows_can_read_the_runs_just_after_the_side_files_went(state):
    """SQLite would give a second connection the removed index of one that is still open."""
    write_run(state, [denial("old", "old")], "old")
    run = Run(state, "first")
    run.do("before")
    with closing(batches(state, forever=True)) as following:
        next(following)
        for name in (LOG, INDEX):
            os.remove(f"{state}/{name}")
        assert read_runs(state)[0].id == "old"
        run.do("after")
        assert "after" in [event.target for event in next(following).events]
    run.end()

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.journal.query import Filter, last_seq, read_events
from seisin_linux.journal.selection import Selection
from seisin_linux.journal.times import parse_time
from tests.journal.support import denial, gap, write_many, write_run

# SEISIN_TEST_ROWS=1000000 gives the full size.
ROWS = int(os.environ.get("SEISIN_TEST_ROWS", "60000"))


@pytest.fixture(scope="module", params=["short", "long"])
def mixed(request, tmp_path_factory):
    """A long journal is read through its indexes, and a short one is not."""
    state = str(tmp_path_factory.mktemp("mixed"))
    first = [
        denial("src/api/a.js", at=1000),
        denial("src/apix/[id].ts", at=2000, owners=("backend-2", "ops"), source="broker"),
        gap(5, at=2500),
        denial("/etc/passwd", at=3000, owners=(), verdict="observed"),
    ]
    write_run(state, first)
    if request.param == "long":
        filler = denial("filler", "r3", "filler", at=9000, owners=(), source="hook")
        write_run(state, [filler] * 9000, "r3", "filler")
    moved = denial("src/web/b.js", "r2", "backend", at=4000, owners=("ops",), other="docs/b.md")
    write_run(state, [moved], "r2", "backend")
    return state


@pytest.mark.parametrize(
    ("filter", "times"),
    [
        (Filter(role="backend"), [4000]),
        (Filter(run="r1"), [1000, 2000, 2500, 3000]),
        (Filter(owner="backend"), [1000, 2500]),
        (Filter(owner="ops"), [2000, 2500, 4000]),
        (Filter(source="broker"), [2000, 2500]),
        (Filter(verdict="observed"), [2500, 3000]),
        (Filter(kind="file", run="r1"), [1000, 2000, 3000]),
        (Filter(since=2000, until=3000), [2000, 2500]),
        (Filter(path="src/api"), [1000, 2500]),
        (Filter(path="./src/*/[id].t?"), [2000, 2500]),
        (Filter(path="**/*.js"), [1000, 2500, 4000]),
        (Filter(path="*.js"), [2500]),
        (Filter(path="docs/**"), [2500, 4000]),
        (Filter(path="/etc"), [2500, 3000]),
        (Filter(path="etc"), [2500]),
        (Filter(path="src", role="backend", since=1), [4000]),
        (Filter(role="' OR 1=1 --\udcff"), []),
    ],
)
def test_filters_choose_events_and_keep_the_gaps_that_could_hide_one(mixed, filter, times):
    assert [event.at for event in read_events(mixed, filter)] == times
    assert [event.at for event in read_events(mixed, filter, last=2)] == times[-2:]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    state = str(tmp_path_factory.mktemp("large"))
    write_run(
        state, [denial("old", "old", "ops", at=5, owners=("x",), source="hook")], "old", "ops"
    )
    write_many(state, ROWS)
    return state


def steps_taken(state, filter):
    """SQLite's own count of instructions, which does not depend on the machine's load."""
    hundreds = []
    with closing(sqlite3.connect(f"{state}/journal.db")) as db:
        db.set_progress_handler(lambda: hundreds.append(1), 100)
        selection, end = Selection(db, filter), last_seq(state)
        assert list(selection.events(selection.start_of_last(10, 0, end), end))
    return len(hundreds) * 100


@pytest.mark.parametrize(
    "filter",
    [
        Filter(),
        Filter(role="ops"),
        Filter(role="frontend"),
        Filter(run="old"),
        Filter(owner="x"),
        Filter(source="hook"),
        Filter(until=10),
    ],
)
def test_tail_and_filters_do_not_scan_a_large_journal(large, filter):
    assert steps_taken(large, filter) < 100_000


def test_the_count_of_steps_does_show_a_scan(large):
    assert steps_taken(large, Filter(path="old")) > 5 * ROWS


def test_a_large_journal_is_read_whole_and_in_order(large):
    targets = (event.target for event in read_events(large, Filter(owner="backend")))
    assert all(found == f"src/api/{n}" for n, found in zip(range(ROWS), targets, strict=True))


def peak_kilobytes(state, *arguments):
    """VmHWM starts anew at exec; ru_maxrss would count the test's own memory."""
    program = (
        "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))\n"
        "from seisin_linux.cli.main import main; main()"
    )
    command = [sys.executable, "-c", program, "export", "--state-dir", state, "-o", os.devnull]
    status = subprocess.check_output([*command, *arguments], text=True)
    return int(status.split("VmHWM:")[1].split()[0])


@pytest.mark.parametrize("format", ["jsonl", "html"])
def test_export_keeps_memory_flat(large, tmp_path, format):
    write_many(tmp_path, 24_000)
    small = peak_kilobytes(tmp_path, "--format", format)
    assert peak_kilobytes(large, "--format", format) < small + 6000


def test_times_are_ages_dates_and_moments():
    assert abs(time.time() * 1000 - 2 * 604_800_000 - parse_time("2w", "--since")) < 60_000
    assert parse_time("1970-01-01T00:00:01.5Z", "--since") == 1500
    assert parse_time("1970-01-01 02:00+01:00", "--until", through=True) == 3_600_001
    assert parse_time("2026-01-31", "--until", through=True) == parse_time("2026-02-01", "--since")
    assert time.localtime(parse_time("9:30", "--since") / 1000)[3:5] == (9, 30)


@pytest.mark.parametrize("text", ["", "yesterday", "15", "-5m", "2026-13-01", "25:00", "9" * 99])
def test_other_times_are_refused(text):
    with pytest.raises(Refusal, match="--since cannot read"):
        parse_time(text, "--since")

"""In a storm, records leave the ring for a file, and none is lost without a count."""

import os
import random
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from seisin_linux.journal.query import read_events, read_runs
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.policy.rules.context import rules_for
from seisin_linux.supervisor.attribution import Attribution
from seisin_linux.trace import layout, overflow
from seisin_linux.trace.probe import RawBatch
from seisin_linux.trace.tracer import Denial, TracerGone
from tests.support import wait_for
from tools.fuzz.records import record

ALWAYS_READABLE = open(os.devnull)  # noqa: SIM115
DENIALS = 150_000
LARGE_RING = {"SEISIN_BPF_RING": str(64 << 20)}
FLOOD = f"""
import os
print(flush=True); input()
for number in range({DENIALS}):
    try: os.mkdir(f"src/api/{{number}}")
    except PermissionError: pass
print(flush=True); input()
"""


def pieces(count):
    chance = random.Random(1)
    return [
        record(layout.RECORD_FILE, "openat", b"%d" % n * chance.randint(1, 9)) * 2000
        for n in range(count)
    ]


def storm(folder, waiting):
    def take():
        if not waiting:
            raise TracerGone
        return RawBatch(waiting.pop(0), (), 0)

    spool = overflow.Overflow(take, ALWAYS_READABLE.fileno(), str(folder))
    return spool, [spool.take().records]


def rest_of(spool, taken):
    with pytest.raises(TracerGone), closing(spool):
        while True:
            taken.append(spool.take().records)
    assert (spool.waiting, spool.is_behind) == (0, False)
    return b"".join(taken)


def test_records_come_back_in_order_and_before_the_tracers_end(tmp_path):
    spool, taken = storm(tmp_path, pieces(9))
    wait_for(lambda: spool.waiting == 8 * 2000)
    assert os.listdir(tmp_path) == []
    assert rest_of(spool, taken) == b"".join(pieces(9))


@pytest.mark.parametrize("fault", ["limit", "disk"])
def test_with_no_room_the_rest_stays_in_the_ring(tmp_path, monkeypatch, fault):
    if fault == "limit":
        monkeypatch.setattr(overflow, "MAX_BYTES", 1)
    spool, taken = storm(tmp_path / ("missing" if fault == "disk" else ""), ring := pieces(9))
    wait_for(lambda: spool.waiting)
    assert (spool.waiting, len(ring), spool._has_room()) == (2000, 7, False)
    assert rest_of(spool, taken) == b"".join(pieces(9))


def test_a_save_is_named_after_its_file_in_a_storm_as_when_alone(shop):
    rules = rules_for(load_policy(shop.root / "seisin.toml"), "frontend")
    names = [f"{stem}.Xy7K2p" for stem in ("gone", "prices.js", ".prices.js", "Prices.js")] * 20
    denials = [
        Denial(1, "file", "write", "openat", "EACCES", path, None, 1, 1, "sh", 1, True)
        for path in (f"{rules.context.root}/src/api/{name}" for name in names)
    ]
    attribution = Attribution("run", lambda: rules)
    alone = [event for each in denials for event in attribution.of_denials([each])]
    assert attribution.of_denials(denials) == alone
    assert [event.target for event in alone].count("src/api/prices.js") == 40


def test_a_killed_supervisor_leaves_the_number_of_denials_that_waited(make_repo):
    repo = make_repo(user="root")
    command = ("run", "frontend", "--quiet", "--tracer", "ebpf", "--no-broker", "--", repo.python)
    run = repo.start(*command, "-BIc", FLOOD, stdin=subprocess.PIPE, env=LARGE_RING)
    run.stdout.readline()
    run.send_signal(signal.SIGSTOP)  # so that it is behind, however fast this machine is
    print(file=run.stdin, flush=True)
    run.stdout.readline()
    state = str(repo.root / ".seisin")
    with closing(sqlite3.connect(f"{state}/journal.db")) as db:
        run.send_signal(signal.SIGCONT)
        wait_for(lambda: db.execute("SELECT 1 FROM entries WHERE target = 'behind'").fetchall())
        run.kill()
    run.wait()
    crashed = wait_for(lambda: next((r for r in read_runs(state) if r.state == "crashed"), None))
    assert crashed.denials == len(list(read_events(state)))
    assert 0 < crashed.lost <= DENIALS - crashed.denials
    assert f"{crashed.lost:,} events were lost" in repo.cli("tail").stderr

import json
import os
import pty
import subprocess

import psutil
import pytest

from seisin_linux.journal.render import describe
from seisin_linux.journal.writer import Writer
from tests.journal.support import (
    HOSTILE,
    Lines,
    denial,
    gap,
    json_lines,
    python,
    start,
    write_many,
    write_run,
)
from tests.support import wait_for

HANG = "w = Writer(argv[0], start('doomed')); print('up', flush=True); sys.stdin.read()"


def hanging_run(state):
    process = python(HANG, state, stdin=subprocess.PIPE)
    assert process.stdout.readline() == "up\n"
    return process


def crash(state):
    process = hanging_run(state)
    process.kill()
    process.wait()


PHRASES = {
    "no run is recorded": lambda state: None,
    "nothing was denied": write_run,
    "17 events were lost": lambda state: write_run(state, [gap(17)]),
    "was not watching run r1": lambda state: write_run(state, tracer="off", note="no BTF"),
    "was not watching part": lambda state: write_run(state, [gap(0, reason="unwatched")]),
    "crashed": crash,
}


@pytest.mark.parametrize("phrase", PHRASES)
def test_quiet_lossy_unwatched_and_crashed_runs_look_different_under_any_filter(
    shop, state, phrase
):
    PHRASES[phrase](state)
    done = shop.cli(
        "tail", "--owner", "nobody", "--path", "x/**", "--source", "hook", "--since", "1h"
    )
    assert done.returncode == 0
    assert [said for said in PHRASES if said in done.stdout + done.stderr] == [phrase]


def test_doubts_about_another_role_s_run_are_left_out(shop, state):
    write_run(state, [gap(17)], tracer="off")
    write_run(state, run="r2", role="backend")
    done = shop.cli("tail", "--role", "backend")
    assert (done.stdout, done.stderr) == ("", "seisin: nothing was denied in 1 run\n")


def test_a_filter_that_matches_nothing_does_not_claim_that_nothing_was_denied(shop, state):
    write_run(state, [denial()])
    assert shop.cli("tail", "--owner", "ops").stderr == "seisin: no denial matches, in 1 run\n"


def test_a_gap_before_the_last_lines_is_still_told(shop, state):
    write_run(state, [gap(17), denial("a"), denial("b")])
    done = shop.cli("log", "-n", 1)
    assert "denied write b: it belongs to backend" in done.stdout
    assert "17 events were lost in run r1" in done.stderr


def test_tail_shows_the_last_events_and_says_that_there_are_more(shop, state):
    write_many(state, 60)
    done = shop.cli("tail", "--json")
    assert [e["target"] for e in json_lines(done.stdout)] == [f"src/api/{n}" for n in range(10, 60)]
    assert "the last 50" in done.stderr
    whole = shop.cli("tail", "--run", "r1")
    assert (len(whole.stdout.splitlines()), whole.stderr) == (60, "")


def test_the_json_record_has_the_promised_fields(shop, state):
    write_run(state, [denial(at=1_700_000_000_007), gap(2)])
    event, lost = json_lines(shop.cli("tail", "--json").stdout)
    assert event == {
        "v": 1, "seq": 2, "at": "2023-11-14T22:13:20.007Z", "run": "r1", "role": "frontend",
        "policy": "0123456789abcdef", "source": "kernel", "verdict": "denied", "kind": "file",
        "action": "write", "syscall": "openat", "errno": "EACCES", "target": "src/api/prices.js",
        "other": None, "owners": ["backend"], "reason": "owned", "pid": 41, "comm": "sh",
        "count": 1,
    }  # fmt: skip
    assert (lost["kind"], lost["count"], lost["run"], "verdict" in lost) == ("lost", 2, "r1", False)


def test_a_port_is_described_with_its_owner():
    event = denial("127.0.0.1:8080", kind="network", action="connect")
    assert describe(event) == "denied connect 127.0.0.1:8080: port 8080 belongs to backend"


def test_hostile_names_stay_one_line_of_text(shop, state):
    events = [denial(name, other=name, comm=name) for name in HOSTILE]
    write_run(state, events, command=tuple(HOSTILE))
    for command, count in ((["tail"], len(HOSTILE)), (["log", "runs"], 2)):
        lines = shop.cli(*command).stdout.split("\n")[:-1]
        assert len(lines) == count
        assert all(line.isprintable() for line in lines)


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_told_not_to(shop, state, env, coloured):
    write_run(state, [denial()])
    screen, terminal = pty.openpty()
    shop.cli("tail", stdout=terminal, env=env)
    assert (b"\x1b[" in os.read(screen, 4096)) == coloured
    os.close(screen)
    os.close(terminal)


def test_follow_starts_before_any_folder_exists_and_tells_of_each_doubt(shop):
    state = str(shop.base / "not" / "there" / "yet")
    tail = shop.start("tail", "-f", "--state-dir", state)
    lines, messages = Lines(tail.stdout), Lines(tail.stderr)
    messages.wait("following")
    assert not os.path.exists(state)

    writer = Writer(state, start())
    writer.append([denial("while-running")])
    lines.wait("while-running")
    writer.finish(0)
    write_run(state, run="blind", tracer="off")
    messages.wait("was not watching run blind")
    crash(state)
    messages.wait("run doomed (frontend) crashed")
    assert (len(lines.lines), len(messages.lines)) == (1, 4)


@pytest.mark.parametrize("command", ["tail", "export"])
def test_an_idle_follower_sleeps_without_a_timeout(shop, state, command):
    write_run(state, [denial()])
    follower = shop.start(command, "-f")
    Lines(follower.stdout).wait("prices.js")
    process, samples = psutil.Process(follower.pid), []

    def is_asleep():
        samples.append((process.num_ctx_switches(), process.status()))
        return samples[-50:] == [(samples[-1][0], "sleeping")] * 50

    wait_for(is_asleep)


def test_a_closed_pipe_is_quiet(shop, state):
    write_many(state, 5000)
    done = shop.call(
        "sh", "-c", "seisin-linux tail --run r1 | head -1; seisin-linux export | head -1"
    )
    assert (len(done.stdout.splitlines()), done.stderr) == (2, "")


def test_runs_are_listed_with_how_they_ended(shop, state):
    write_run(state, [denial(count=2), gap(3)], status=7)
    crash(state)
    writer = Writer(state, start("alive"))
    runs = json.loads(shop.cli("log", "--state-dir", state, "runs", "--json", cwd="/").stdout)
    writer.finish(0)
    assert [(r["id"], r["state"], r["status"], r["denials"], r["lost"]) for r in runs] == [
        ("r1", "ended", 7, 2, 3),
        ("doomed", "crashed", None, 0, 0),
        ("alive", "running", None, 0, 0),
    ]


@pytest.mark.parametrize(
    "words",
    [
        "tail --since soon",
        "tail --since 1h --until 2h",
        "tail --path */../x",
        "log --role x verify",
        "log verify --head 12",
        "log prune",
        "export --format html -f",
        "export --restart",
        "export --to nowhere",
        "export --to unix:///a -o b",
        "export --to unix:///a --format csv",
        "export -o missing/folder/file",
        "export -o src",
        "export -o .seisin/journal.db",
        "export -f --restart --bookmark seisin.toml",
    ],
)
def test_bad_usage_gets_a_cause_and_a_fix(shop, state, words):
    write_run(state, [denial()])
    done = shop.cli(*words.split())
    assert (done.returncode, done.stdout, "\n  fix: " in done.stderr) == (2, "", True)


def test_an_absolute_path_finds_what_lies_in_the_repository(shop, state):
    write_run(state, [denial(), denial("/etc/hosts")])
    assert [e["target"] for e in shop.events("--path", shop.root / "src")] == ["src/api/prices.js"]


def test_harmless_denials_are_a_count_for_people_and_rows_for_programs(shop, state):
    harmless = [denial(f"{n}.pyc", reason="harmless", count=2) for n in range(3)]
    write_run(state, [denial("first"), harmless[0], denial("second"), *harmless[1:], gap(1)])
    folded, last = shop.cli("tail"), shop.cli("tail", "-n", "2")
    assert (len(folded.stdout.splitlines()), ".pyc" in folded.stdout) == (3, False)
    assert "not shown: 6 harmless denials" in folded.stderr
    assert last.stdout.splitlines() == folded.stdout.splitlines()[1:]
    assert "not shown: 4 harmless denials" in last.stderr and "the last 2" in last.stderr
    for command in (["tail", "--harmless"], ["tail", "--json"], ["export"]):
        whole = shop.cli(*command)
        assert (whole.stdout.count(".pyc"), "not shown" in whole.stderr) == (3, False)


def test_only_harmless_denials_do_not_read_as_none(shop, state):
    write_run(state, [denial("a.pyc", reason="harmless")])
    follower = shop.start("tail", "-f")
    rows, notes = Lines(follower.stdout), Lines(follower.stderr)
    notes.wait("following")
    assert notes.lines[:-1] == ["seisin: not shown: 1 harmless denial; --harmless lists them\n"]
    later = [denial("b.pyc", "r2", reason="harmless", count=5), denial("loud", "r2")]
    write_run(state, later, "r2")
    notes.wait("5 harmless denials")
    assert [rows.wait("loud")] == rows.lines

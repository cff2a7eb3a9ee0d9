"""Runs and readers with a blocked stderr, low limits, closed streams or killed supervisors."""

import fcntl
import json
import os
import signal
import subprocess

import psutil
import pytest

from seisin_linux.journal.query import read_events, read_runs
from tests.journal.support import state_of
from tests.support import need, wait_for

DENIALS = "for n in $(seq 30); do true > src/api/$n; done 2>&-"


@pytest.fixture
def full_pipe():
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096))
    yield reader, writer
    os.close(reader)
    os.close(writer)


def journalled(repo):
    return sum(event.reason == "owned" for event in read_events(state_of(repo)))


def test_a_full_stderr_holds_up_neither_the_journal_nor_sigterm(any_shop, full_pipe):
    script = f"{DENIALS}; exec sleep 1000"
    run = any_shop.start("run", "frontend", "--", "sh", "-c", script, stderr=full_pipe[1])
    wait_for(lambda: journalled(any_shop) == 30)
    run.terminate()
    assert run.wait(60) == 143
    assert [(r.state, r.denials, r.lost) for r in read_runs(state_of(any_shop))] == [
        ("ended", 30, 0)
    ]


@pytest.mark.parametrize("is_read", [True, False])
def test_an_ended_run_waits_for_its_pager_or_for_a_signal(shop, full_pipe, is_read):
    run = shop.start("run", "frontend", "--", "sh", "-c", DENIALS, stderr=full_pipe[1])
    wait_for(lambda: [r for r in read_runs(state_of(shop)) if r.state == "ended"])
    assert run.poll() is None
    said = b""
    while is_read and b"30 denials" not in said:
        said += os.read(full_pipe[0], 65536)
    if not is_read:
        run.terminate()
    run.wait(60)


def test_the_next_run_ends_the_tree_of_one_whose_supervisor_and_reaper_were_killed(any_shop):
    any_shop.env["SEISIN_RUNTIME_DIR"] = str(any_shop.base / "runs")
    script = "env -i setsid sleep 1000 & echo $! $PPID; wait"
    runs = [any_shop.start("run", "frontend", "--", "sh", "-c", script) for _ in range(2)]
    (stray, reaper), (bystander, _) = (
        [psutil.Process(int(pid)) for pid in run.stdout.readline().split()] for run in runs
    )
    for number in (signal.SIGSTOP, signal.SIGKILL):
        reaper.send_signal(number)
        runs[0].send_signal(number)
    runs[0].wait()
    wait_for(lambda: is_dead(reaper))
    try:
        assert not is_dead(stray)
        assert "ended what an earlier run left" in any_shop.sh("frontend", "true").stderr
        wait_for(lambda: is_dead(stray))
        assert not is_dead(bystander)
    finally:
        if not is_dead(stray):
            stray.kill()


def is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("limit", [8, 12, 20])
def test_too_few_descriptors_get_one_clear_error(shop, limit):
    done = shop.call("prlimit", f"--nofile={limit}", shop.command, "run", "frontend", "--", "true")
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 2)
    assert "ulimit -n" in done.stderr


def test_the_fewest_descriptors_that_we_accept_will_do(any_shop):
    run = (any_shop.command, "run", "frontend", "--", "touch", "src/web/a", "src/api/a")
    assert "it belongs to backend" in any_shop.call("prlimit", "--nofile=64", *run).stderr


@pytest.mark.parametrize("limit", [1, 2, 3, 4, 5])
def test_too_few_processes_get_one_clear_error(make_repo, limit):
    need(os.geteuid() == 0, "root, to be a user who has no other process")
    repo = make_repo(user="user")
    repo.user = type(repo.user)((*repo.user[:2], 2**30 + os.getpid(), *repo.user[3:]))
    repo.hand_over()
    repo.env["SEISIN_RUNTIME_DIR"] = str(repo.base / "runs")
    done = repo.call("prlimit", f"--nproc={limit}", repo.command, "run", "frontend", "--", "true")
    assert "Traceback" not in done.stderr
    assert (done.returncode, "ulimit -u" in done.stderr) == (2, True) or (
        limit == 5 and done.returncode == 0
    ), done.stderr


@pytest.mark.parametrize("command", ["tail", "export", "log runs", "log verify", "requests"])
def test_a_closed_stdout_gets_one_clear_error(shop, command):
    done = shop.call("sh", "-c", f"seisin-linux {command} >&-")
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 2)
    assert "standard output is closed" in done.stderr


def test_with_stderr_closed_no_message_gets_among_the_data(shop):
    shop.sh("frontend", "touch src/api/a", "--tracer", "off")
    shop.sh("frontend", "touch src/api/a")
    done = shop.call("sh", "-c", "seisin-linux export 2>&- <&-")
    assert json.loads(done.stdout)["target"] == "src/api/a"


def test_an_idle_run_keeps_no_connection_to_the_journal(shop):
    script = "touch src/api/a; read _; touch src/api/b"
    run = shop.start("run", "frontend", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    wait_for(lambda: journalled(shop))
    supervisor = psutil.Process(run.pid)
    wait_for(lambda: not [file for file in supervisor.open_files() if "journal.db" in file.path])
    os.truncate(f"{state_of(shop)}/journal.db-shm", 0)
    run.communicate("\n")
    assert journalled(shop) == 2

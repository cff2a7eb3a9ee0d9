"""The journal as real runs fill it. SEISIN_TEST_DENIALS=1000000 makes the floods full size."""

import json
import os
import signal
import subprocess

import pytest

from seisin_linux.journal.query import read_events, read_runs
from tests.journal.support import HOSTILE, Lines, json_lines, original, state_of
from tests.support import need

DENIALS = int(os.environ.get("SEISIN_TEST_DENIALS", "8000"))
pytestmark = pytest.mark.timeout(300 + DENIALS // 500)

FLOOD = f"""
import os, sys
open("src/web/control", "w").close()
print("ready", flush=True)
sys.stdin.readline()
for worker in range(8):
    if not os.fork():
        for number in range({DENIALS // 8}):
            try:
                os.open(f"src/api/{{worker}}-{{number}}", os.O_WRONLY | os.O_CREAT)
                os._exit(1)
            except PermissionError:
                pass
        os._exit(0)
print("failures", sum(os.wait()[1] for _ in range(8)), flush=True)
"""


def start_flood(repo, *flags, **options):
    command = ("run", "frontend", "--quiet", *flags, "--", repo.python, "-BIc", FLOOD)
    run = repo.start(*command, stdin=subprocess.PIPE, **options)
    assert run.stdout.readline() == "ready\n", run.communicate()[1]
    return run


def flood(run):
    print(file=run.stdin, flush=True)
    assert run.stdout.readline() == "failures 0\n"


def accounts(repo):
    """Checks that each denial is in the journal once or counted as lost. Returns the lost."""
    targets, denials, lost = set(), 0, 0
    for event in read_events(state_of(repo)):
        if event.kind == "lost":
            lost += event.count
        else:
            assert (event.owners, event.count) == (("backend",), 1)
            targets.add(event.target)
            denials += 1
    assert (denials + lost, len(targets)) == (DENIALS, denials)
    assert [(run.denials, run.lost) for run in read_runs(state_of(repo))] == [(denials, lost)]
    assert repo.cli("log", "verify").returncode == 0
    print(f"{denials} denials, {lost} lost")
    return lost


@pytest.mark.parametrize("flags", ["ebpf", "ebpf --no-broker", "seccomp"])
def test_denials_plus_lost_are_exactly_the_flood(make_repo, flags):
    repo = make_repo(user="user" if flags == "seccomp" else "root")
    run = start_flood(repo, "--tracer", *flags.split())
    flood(run)
    run.communicate()
    assert run.returncode == 0
    accounts(repo)


def test_a_tiny_ring_and_a_stopped_supervisor_lose_an_exact_number(make_repo):
    repo = make_repo(user="root")
    run = start_flood(repo, "--tracer", "ebpf", "--no-broker", env={"SEISIN_BPF_RING": "16384"})
    run.send_signal(signal.SIGSTOP)
    flood(run)
    run.send_signal(signal.SIGCONT)
    said = run.communicate()[1]
    lost = accounts(repo)
    assert lost > 0
    assert f"{lost} lost" in said.replace(",", "")
    assert f"{lost:,} events were lost in run" in repo.cli("tail", "--owner", "nobody").stderr


def test_sixteen_runs_and_their_readers_lose_and_repeat_nothing(shop):
    tail = shop.start("tail", "-f", "--json")
    followed = Lines(tail.stdout)
    Lines(tail.stderr).wait("following")
    exported = Lines(shop.start("export", "-f").stdout)
    script = "for n in $(seq 25); do true > src/api/$SEISIN_RUN_ID-$n; done 2>&-; true"
    runs = [
        shop.start("run", "frontend", "--run-id", f"r{number}", "--", "sh", "-c", script)
        for number in range(16)
    ]
    meanwhile = shop.events()
    for run in runs:
        said = run.communicate()[1]
        assert run.returncode == 0, said
    events = shop.events()
    wanted = [(f"r{r}", f"src/api/r{r}-{n}") for r in range(16) for n in range(1, 26)]
    assert sorted((event["run"], event["target"]) for event in events) == sorted(wanted)
    assert json_lines("".join(followed.wait_count(400))) == events
    assert json_lines("".join(exported.wait_count(400))) == events
    assert meanwhile == events[: len(meanwhile)]
    assert shop.cli("log", "verify").returncode == 0


def test_follow_shows_a_denial_while_the_run_goes_on_and_then_its_crash(any_shop):
    tail = any_shop.start("tail", "-f")
    lines, messages = Lines(tail.stdout), Lines(tail.stderr)
    messages.wait("following")
    script = "echo x > src/web/cart.js; echo x > src/api/prices.js; read never"
    run = any_shop.start("run", "frontend", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    lines.wait("denied write src/api/prices.js: it belongs to backend")
    assert (run.poll(), len(lines.lines)) == (None, 1)
    run.kill()
    messages.wait("crashed")
    assert any_shop.cli("log", "verify").returncode == 0


def test_a_denial_that_the_terminal_showed_survives_a_kill(shop):
    script = "echo x > src/api/prices.js; read never"
    run = shop.start("run", "frontend", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    next(line for line in run.stderr if "it belongs to backend" in line)
    run.kill()
    assert [event["target"] for event in shop.events()] == ["src/api/prices.js"]


def test_a_run_without_a_tracer_does_not_look_like_a_quiet_one(shop):
    shop.sh("frontend", "true", "--run-id", "quiet")
    shop.sh("frontend", "echo x > src/api/prices.js", "--run-id", "blind", "--tracer", "off")
    assert "nothing was denied" in shop.cli("tail", "--run", "quiet").stderr
    assert "was not watching run blind" in shop.cli("tail", "--run", "blind").stderr
    assert "nothing was denied" not in shop.cli("tail").stderr


def test_reading_the_journal_inside_a_run_causes_no_denial(any_shop):
    any_shop.sh("frontend", "echo x > src/api/prices.js")
    script = (
        "set -e; seisin-linux tail --json; seisin-linux log runs --json;"
        " seisin-linux log verify --json; seisin-linux export"
    )
    done = any_shop.sh("frontend", script)
    assert done.returncode == 0, done.stderr
    event, runs, checked, exported = json_lines(done.stdout)
    assert any_shop.events() == [event] == [exported]
    assert ([run["state"] for run in runs], checked["ok"]) == (["ended", "running"], True)


def test_hostile_names_reach_the_journal_whole_and_the_terminal_as_text(any_shop):
    names = [f"src/api/{name.replace('/', '|')}" for name in HOSTILE if "\0" not in name]
    source = f"for name in {names!a}:\n try: open(name, 'w')\n except PermissionError: pass"
    done = any_shop.py("frontend", source)
    assert "it belongs to backend" in done.stderr
    assert all(
        line.startswith("seisin: ") and line.isprintable() for line in done.stderr.splitlines()
    )
    assert [original(event["target"]) for event in any_shop.events()] == names


FULL_DISK = """
mkdir .seisin && mount -t tmpfs -o size=1m none .seisin && mkfifo ../started ../filled || exit
(read x < ../started; dd if=/dev/zero of=.seisin/filler 2>&-; echo > ../filled) &
seisin-linux run frontend -- sh -c '
    echo; read x; for n in $(seq 3000); do true > src/api/$n; done 2>&-; echo x > src/web/ok
' > ../started 0<> ../filled
seisin-linux log runs --json && seisin-linux log verify --json
"""


def test_a_full_disk_loosens_nothing_and_is_not_silent(make_repo):
    need(os.geteuid() == 0, "root, to mount a small disk")
    repo = make_repo()
    done = repo.call("unshare", "--mount", "sh", "-c", FULL_DISK)
    assert "disk is full" in done.stderr
    assert "end of the run was not recorded" not in done.stderr
    (run,), checked = map(json.loads, done.stdout.splitlines())
    assert (run["denials"] + run["lost"], run["lost"] > 0, checked["ok"]) == (3000, True, True)
    assert os.listdir(repo.root / "src/api") == ["prices.js"]
    assert repo.read("src/web/ok") == "x\n"


def test_a_run_that_cannot_be_journalled_does_not_start_and_names_the_owner(make_repo):
    need(os.geteuid() == 0, "root, to own a folder that the user does not")
    repo = make_repo(user="user")
    os.mkdir(state_of(repo), 0o700)
    done = repo.sh("frontend", "echo started")
    assert (done.returncode, done.stdout) == (2, "")
    assert "belongs to uid 0" in done.stderr

"""A team that is killed picks up where it was. SEISIN_TEST_HANDOFFS=200 gives the full size."""

import itertools
import json
import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress

import psutil

from tests.support import wait_for
from tests.team.support import DONE, FIX, HAND_OVER, open_shop, role, runs, summary_of, team

TASK = ("team", "--until-idle", "--task", "frontend=Fix the label")
UNTIL_TOLD = "echo ran >> api/count; until test -e go; do sleep 0.05; done"


def held_at_the_owner(make_repo):
    repo = open_shop(make_repo, f"{HAND_OVER} --wait", f"{UNTIL_TOLD}; {FIX}; {DONE}")
    process = repo.start(*TASK)
    wait_for((repo.root / "api/count").exists)
    return repo, process


def test_after_sigkill_the_next_team_adopts_the_runs_and_repeats_nothing(make_repo):
    repo, first = held_at_the_owner(make_repo)
    assert "already at work" in repo.cli(*TASK).stderr
    first.kill()
    first.wait()
    second = repo.start(*TASK, "--json")
    assert "picking up" in second.stderr.readline()
    (repo.root / "go").touch()
    output, errors = second.communicate()
    summary = summary_of(second.returncode, output, errors)
    assert summary["ok"] and len(summary["runs"]) == 2, summary
    assert repo.read("api/count") == "ran\n"


def test_after_sigterm_the_next_team_starts_the_stopped_runs_again(make_repo):
    repo, first = held_at_the_owner(make_repo)
    first.terminate()
    assert first.wait() == 1 and "the next team starts it" in first.stdout.read()
    assert json.loads(repo.cli("ps", "--json").stdout) == []
    repo.write({"seisin.toml": repo.read("seisin.toml").replace(f"{HAND_OVER} --wait", ":")})
    (repo.root / "go").touch()
    summary = team(repo, task=None)
    assert summary["ok"] and [h["status"] for h in summary["handoffs"]] == ["done"], summary


def test_ctrl_c_ends_a_team_for_good(make_repo):
    repo = open_shop(make_repo, "touch web/up; sleep 600", None, accepts=())
    first = repo.start(*TASK)
    wait_for((repo.root / "web/up").exists)
    first.send_signal(signal.SIGINT)
    assert first.wait() == 1
    assert runs(team(repo, task=None)) == []


def test_random_kills_close_each_handoff_once_or_report_it_open(make_repo):
    count, chance = int(os.environ.get("SEISIN_TEST_HANDOFFS", 16)), random.Random(7)
    names = [f"r{n}" for n in range(8)]
    closes = f"{DONE} && echo $SEISIN_HANDOFF >> $SEISIN_ROLE/closed"
    repo = make_repo(
        "".join(role(n, n, closes, names) for n in names), {f"{n}/": "" for n in names}
    )
    # Each goes to a later tier, so that 200 keep to the limits on each sender.
    later = [names[3:]] * 3 + [names[5:]] * 2 + [names[7:]] * 2
    for n in range(count):
        owner = chance.choice(later[n % 7])
        repo.cli("handoff", f"{owner}/{n}", "--reason", "x", "--role", names[n % 7], check=True)
    command, kills = ("team", "--until-idle", "--json", "--max-runs", "1000"), Counter()
    with open(repo.base / "progress", "w") as log, open(repo.base / "summary", "w") as out:
        process = repo.start(*command, stdout=out, stderr=log)
        while kills.total() < count // 2 and process.poll() is None:
            time.sleep(chance.uniform(0.1, 1))
            with suppress(psutil.Error):
                if victims := psutil.Process(process.pid).children():
                    if kills.total() % 3:
                        chance.choice(victims).kill()
                        kills["run"] += 1
                    else:
                        process.kill()
                        process.wait()
                        process = repo.start(*command, stdout=out, stderr=log)
                        kills["team"] += 1
        process.wait()
    summary = summary_of(
        process.returncode, *((repo.base / n).read_text() for n in ("summary", "progress"))
    )
    assert kills["team"], kills
    stored = {
        h["id"]: h["status"] for h in json.loads(repo.cli("handoffs", "--all", "--json").stdout)
    }
    assert len(stored) == count and {h["id"]: h["status"] for h in summary["handoffs"]} == stored
    closed = Counter(id for file in repo.root.glob("r?/closed") for id in file.read_text().split())
    assert set(closed.values()) == {1} and all(stored[id] == "done" for id in closed)
    for id in (id for id, status in stored.items() if status == "open"):
        assert any(id in problem for problem in summary["problems"])
    assert Counter(stored.values())["open"] <= kills["run"] // 2, "a killed run gets a second try"
    for name in names:
        own = [run for run in summary["runs"] if run["role"] == name]
        own.sort(key=lambda run: run["started"])
        assert all(a["ended"] <= b["started"] for a, b in itertools.pairwise(own))
    print(kills, Counter(stored.values()), len(summary["runs"]), "runs")

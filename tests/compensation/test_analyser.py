"""Agent-written code is parsed in a process of its own, which can do nothing else."""

import os
import signal
import sys

import psutil
import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.compensation import judge, suspicion
from seisin_linux.compensation.analyser import analysing
from seisin_linux.compensation.change import Change
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.policy.rules.context import rules_for
from tests.compensation.shop import DIVIDED, judged, open_shop

ACTS = """
import os, socket, sys
from seisin_linux.compensation.source.worker import confine
if sys.argv[1] == "confined":
    confine()
for act in (
    lambda: open("seisin.toml"),
    lambda: os.mkdir("made"),
    lambda: socket.socket(),
    lambda: os.kill(os.getpid(), 0),
    lambda: os.fork() or os._exit(0),
):
    try:
        act()
        print("done", flush=True)
    except PermissionError:
        print("denied", flush=True)
"""


@pytest.fixture
def repo(make_repo):
    repo = open_shop(make_repo)
    repo.write(DIVIDED)
    return repo


def rules_in(repo):
    return rules_for(load_policy(repo.root / "seisin.toml"), "frontend")


def worker():
    (found,) = (p for p in psutil.Process().children() if "source.worker" in p.cmdline()[-1:][0])
    return found


@pytest.mark.parametrize(("mode", "outcome"), [("confined", "denied"), ("free", "done")])
def test_the_worker_can_reach_nothing(repo, mode, outcome):
    assert repo.call(repo.python, "-c", ACTS, mode).stdout.split() == [outcome] * 5


def test_the_worker_is_confined_and_holds_no_variable_of_ours(repo, monkeypatch):
    monkeypatch.setenv("API_KEY", "made-up")
    with analysing(Change(rules_in(repo), "HEAD")) as analysis:
        assert [rework.path for rework in analysis.reworks] == ["web/cart.py"]
        assert "API_KEY" not in worker().environ()
        with open(f"/proc/{worker().pid}/status") as status:
            assert "Seccomp:\t2" in status.read()


def test_the_parser_is_never_loaded_beside_the_keys(repo):
    source = "import sys, seisin_linux.compensation.judge; print(*sys.modules)"
    loaded = repo.call(sys.executable, "-c", source).stdout
    assert "compensation.analyser" in loaded and "tree_sitter" not in loaded


def test_a_crash_gives_unknown_and_is_told_at_the_stop(repo, monkeypatch):
    assert judged(repo)["verdict"] == "suspect"
    weigh = judge.weigh

    def after_a_crash(*arguments):
        os.kill(worker().pid, signal.SIGSEGV)
        return weigh(*arguments)

    monkeypatch.setattr(judge, "weigh", after_a_crash)
    rules, state = rules_in(repo), str(repo.root / ".seisin")
    found = judge.judge(rules, state, "HEAD", None, judge.Testing(rules.role.test, repeats=1))
    assert found.verdict == "unknown" and "SIGSEGV" in found.reason
    base = suspicion.snapshot(str(repo.root))
    repo.write(DIVIDED)
    with pytest.raises(Refusal, match="SIGSEGV"):
        suspicion.suspect_at_stop(rules, state, "run", base)

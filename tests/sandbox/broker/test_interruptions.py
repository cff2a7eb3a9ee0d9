"""A signal that comes just as a call is trapped. SEISIN_SIGNAL_ROUNDS sets how often."""

import os

import pytest

from seisin_linux.linux import features
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.policy.rules.context import rules_for
from seisin_linux.sandbox import seccomp
from seisin_linux.sandbox.plan import make_plan
from tests.sandbox.broker.test_broker import POLICY
from tests.support import need

ROUNDS = int(os.environ.get("SEISIN_SIGNAL_ROUNDS", 1000))
# dash's SIGCHLD handler has no SA_RESTART, and each kill brings a SIGCHLD during the next.
KILL_AND_WAIT = f"""
for round in $(seq {ROUNDS}); do
    pids=
    for n in 1 2 3 4 5 6 7 8; do sleep 600 & pids="$pids $!"; done
    kill $pids || {{ echo "round $round"; kill -9 $pids; exit 1; }}
    wait
done
"""
CHILDREN_END_MEANWHILE = f"""
$SIG{{CHLD}} = sub {{ 1 while waitpid(-1, 1) > 0 }};
for (1 .. {ROUNDS}) {{
    fork or exit;
    until (open F, ">", "own/file") {{ $!{{EINTR}} ? $interrupted++ : die $! }}
    until (unlink "own/file") {{ $!{{EINTR}} ? $interrupted++ : die $! }}
    until (mkdir "own/folder") {{ $!{{EINTR}} ? $interrupted++ : die $! }}
    until (rmdir "own/folder") {{ $!{{EINTR}} ? $interrupted++ : die $! }}
}}
print $interrupted + 0;
"""


@pytest.mark.timeout(3000)
def test_kill_and_wait_in_dash_never_fail(any_shop):
    need(features.detect().scopes, "Landlock ABI 6")
    done = any_shop.cli(
        "run", "frontend", "--quiet", "--", "dash", "-c", KILL_AND_WAIT, timeout=3000
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stderr[-500:]
    assert "Interrupted" not in done.stderr and any_shop.events() == []


def test_an_interrupted_call_is_restarted_or_has_done_nothing(make_repo):
    """A call that was both done and interrupted would die of EEXIST or ENOENT when repeated."""
    repo = make_repo(POLICY, {"own/": ""}, user="user")
    done = repo.cli("run", "me", "--", "perl", "-e", CHILDREN_END_MEANWHILE)
    assert done.returncode == 0, done.stderr
    print(f"{done.stdout} of {4 * ROUNDS} calls failed with EINTR")
    restarts = features.detect().restart
    assert done.stdout == "0" or not restarts
    assert ("EINTR" in repo.cli("check", "me").stdout) != restarts


def test_a_flag_of_the_filter_is_detected_without_installing_one():
    before = features.is_filtered()
    assert features.knows_filter_flags(features.NEW_LISTENER | features.WAIT_KILLABLE_RECV)
    assert not features.knows_filter_flags(features.NEW_LISTENER | 1 << 20)
    assert features.is_filtered() == before


def test_asking_whether_an_outsider_lives_makes_no_event(any_shop):
    assert any_shop.sh("frontend", f"! kill -0 $PPID && ! kill -0 {os.getpid()}").returncode == 0
    assert any_shop.events() == []
    assert any_shop.sh("frontend", "! kill -URG $(ps -o ppid= $PPID)").returncode == 0
    assert [event["kind"] for event in any_shop.events()] == ["signal"]


@pytest.mark.parametrize(
    ("abi", "restart", "outsiders", "trapped"),
    [
        (5, False, [], "all"),
        (6, False, [], "none"),
        (6, False, range(1, 500), "some"),
        (11, True, [7], "all"),
        (11, True, [], "none"),
    ],
)
def test_kill_is_trapped_only_to_confine_it_or_where_that_is_safe(
    shop, abi, restart, outsiders, trapped
):
    rules = rules_for(load_policy(str(shop.root / "seisin.toml")), "frontend")
    plan = make_plan(rules, features.Features(abi, restart=restart))
    table = seccomp.table_for(plan, outsiders)
    clauses = table.get("kill")
    assert trapped == ("none" if not clauses else "some" if clauses[0][1:] else "all")
    assert seccomp.assemble(table, plan.features.machine)


BROKER_WITH_A_BUG = """
import os, sys
from seisin_linux.sandbox.broker import loop
from seisin_linux.cli.main import main
if sys.argv.pop() == "bug":
    del loop.receiver_for
sys.argv[1:] = ["run", "frontend", "--", "sh", "-c", "echo x > src/web/new"]
main()
"""


def test_a_broker_that_stops_fails_the_trapped_calls_and_says_so(shop):
    done = shop.call(shop.python, "-c", BROKER_WITH_A_BUG, "bug")
    assert done.returncode and "the broker has stopped" in done.stderr
    assert not (shop.root / "src/web/new").exists()
    assert shop.call(shop.python, "-c", BROKER_WITH_A_BUG, "none").returncode == 0

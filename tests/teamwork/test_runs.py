"""Requests, live grants and handoffs, through real runs."""

import json
import socket
import subprocess

import pytest

from seisin_linux.policy.parse.load import load_policy
from tests.support import SHOP, wait_for
from tests.teamwork.support import listed, policy_path

PRICES = "src/api/prices.js"
WRITE = f"echo x >> {PRICES}"
HOOK_EVENT = json.dumps({"hook_event_name": "PostToolUse", "tool_name": "Bash"})


@pytest.fixture
def session(any_shop):
    """Start one run of frontend, and give it commands one at a time."""

    def start(*flags):
        loop = 'while read -r line; do (eval "$line") </dev/null >src/web/out 2>&1; echo $?; done'
        run = any_shop.start(
            "run", "frontend", "--quiet", *flags, "--", "sh", "-c", loop, stdin=subprocess.PIPE
        )

        def succeeds(command):
            print(command, file=run.stdin, flush=True)
            return int(run.stdout.readline()) == 0

        return run, succeeds

    return start


def test_a_live_run_gets_a_grant_is_told_and_loses_it_again(any_shop, session):
    def digest():
        return load_policy(policy_path(any_shop)).digest

    run, succeeds = session("--live")
    first = digest()
    assert not succeeds(WRITE)
    (request,) = wait_for(lambda: listed(any_shop, "requests"))
    assert any_shop.cli("grant", request["id"], "--reason", "hotfix").returncode == 0
    second = digest()
    assert succeeds(WRITE) and any_shop.read(PRICES).endswith("x\n")
    assert not succeeds("echo x > src/api/other.js")
    assert succeeds(f"echo '{HOOK_EVENT}' | seisin-linux hook claude")
    assert f"may now write {PRICES}" in any_shop.read("src/web/out")

    any_shop.write({"seisin.toml": f"{SHOP}# revoked\n"})
    assert not succeeds(WRITE)
    run.communicate()
    assert any_shop.read(PRICES).count("x\n") == 1
    assert len({first, second, digest()}) == 3
    assert [(event["target"], event["policy"]) for event in any_shop.events()] == [
        (PRICES, first),
        ("src/api/other.js", second),
        (PRICES, digest()),
    ]


def test_without_live_a_grant_waits_for_the_next_run(any_shop, session):
    _, succeeds = session()
    assert not succeeds(WRITE)
    (request,) = wait_for(lambda: listed(any_shop, "requests"))
    assert any_shop.cli("grant", request["id"]).returncode == 0
    assert not succeeds(WRITE)
    assert any_shop.sh("frontend", f"{WRITE} && sed -i s/x$/y/ {PRICES}").returncode == 0


def test_a_denied_port_is_reached_after_its_grant(shop):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()})"
        assert shop.py("frontend", connect).returncode == 1
        (request,) = listed(shop, "requests")
        assert shop.cli("grant", request["id"]).returncode == 0
        assert shop.py("frontend", connect).returncode == 0


def test_a_host_that_the_proxy_denied_can_be_granted(shop):
    shop.py("frontend", "import urllib.request as r; r.urlopen('https://Shop.invalid')")
    (request,) = listed(shop, "requests")
    assert (request["kind"], request["target"]) == ("host", "shop.invalid")
    assert shop.cli("grant", request["id"]).returncode == 0
    assert shop.cli("explain", "frontend", "connect", "shop.invalid").returncode == 0


def test_nothing_inside_a_run_can_grant_or_decline(make_repo):
    policy = '[roles.frontend]\nwrites = ["**"]\nnetwork = []\n[roles.docs]\n'
    repo = make_repo(policy)
    repo.sh("docs", WRITE)
    (request,) = listed(repo, "requests")
    for verb in ("grant", "decline"):
        told = repo.sh("frontend", f"seisin-linux {verb} {request['id']}")
        assert told.returncode == 2 and "nothing inside a run" in told.stderr
        bare = repo.sh("frontend", f"env -i {repo.command} {verb} {request['id']}")
        assert bare.returncode == 2 and "Traceback" not in bare.stderr
    assert repo.read("seisin.toml") == policy and listed(repo, "requests") == [request]
    assert repo.cli("grant", request["id"]).returncode == 0


def test_a_handoff_travels_from_one_run_to_the_owners(any_shop):
    repo = any_shop
    send = (
        f"sed s/10/100/ {PRICES} | diff -u --label a/{PRICES} --label b/{PRICES} {PRICES} - |"
        f" seisin-linux handoff {PRICES} --reason 'cents are hundredths' --patch -"
    )
    id = repo.sh("frontend", send, "--run-id", "first").stdout.strip()
    (sent,) = listed(repo, "handoffs")
    assert (sent["id"], sent["role"], sent["run"]) == (id, "frontend", "first")
    assert "is for backend" in repo.sh("frontend", f"seisin-linux handoffs done {id}").stderr
    assert repo.sh("frontend", "true", "--handoff", id).returncode == 2

    work = (
        "seisin-linux handoff src/web/cart.js --reason 'no, you';"
        f" seisin-linux handoffs show {id} --patch | git apply && seisin-linux handoffs done {id}"
    )
    done = repo.sh("backend", work, "--handoff", id)
    assert done.returncode == 0 and "loop: frontend > backend > frontend" in done.stderr
    assert repo.read(PRICES) == "export const div = 100;\n"
    (closed,) = listed(repo, "handoffs", "--all")
    assert (closed["status"], closed["closed_by"]) == ("done", "backend")

"""What a run can connect to equals what `explain` says, for drawn policies.

Every destination has a server of the test's own, so an attempt fails only if it is denied. Each is
asked of the Python API outside the run, and of the control socket inside it. SEISIN_POLICIES sets
how many policies are drawn.
"""

import json
import os
import random
import socket
from collections import Counter

import pytest

import seisin_linux
from seisin_linux.policy.rules.context import rules_for
from seisin_linux.policy.rules.network.connections import Endpoint, judge_connection
from tests.lab import FAR, FAR6, NEAR, Lab
from tests.sandbox.probes import denials, end, hold
from tests.support import SHOP

POLICIES = int(os.environ.get("SEISIN_POLICIES", 12))
PORTS = [80, 8080]
NAMES = {"good.test": FAR, "bad.test": FAR, "six.test": FAR6}
HOSTS = [*NAMES, FAR, f"[{FAR6}]", NEAR]
LOOPBACK = ["127.0.0.1", "[::1]", "0.0.0.0"]
SOCKETS = ["run/a/s", "run/a/deep/s", "run/b/s", "src/web/s", "@outside"]
PROXIED = [f"{host}:{port}" for host in (*HOSTS, *LOOPBACK, "localhost") for port in PORTS]
DIRECT = [f"{host}:{port}" for host in LOOPBACK for port in PORTS]

ATTEMPTS = """
from seisin_linux.control.client import ask

def dial(target):
    host, _, port = target.rpartition(':')
    if not host:
        return reach(target.replace('@', '\\0'), AF_UNIX)
    reach((host.strip('[]'), int(port)), AF_INET6 if '[' in host else AF_INET)

def tunnel(target):
    with create_connection(('127.0.0.1', os.environ['http_proxy'].rpartition(':')[2])) as proxy:
        proxy.sendall(f'CONNECT {target} HTTP/1.0\\r\\n\\r\\n'.encode())
        status = proxy.recv(99).split()[1]
        if status != b'200':
            raise PermissionError if status == b'403' else RuntimeError(status)

def attempt(way, target):
    said = ask('explain', action='connect', target=target)
    try:
        way(target)
    except PermissionError:
        return target, said, False
    return target, said, True

own = [listening(AF_UNIX, 'src/web/own'), listening(AF_UNIX, '\\0own')]
dialled += ['src/web/own', '@own']
if binds:
    own.append(listening(AF_INET, ('127.0.0.1', 9000)))
    dialled.append('127.0.0.1:9000')
    proxied.append('localhost:9000')
told = [attempt(dial, each) for each in dialled] + [attempt(tunnel, each) for each in proxied]
os.remove('src/web/own')
"""


def draw_policy(rng):
    def some(choices, most):
        return rng.sample(choices, rng.randint(0, most))

    hosts = some([*HOSTS, "*", "*.test", "GOOD.test."], 4)
    mine = {
        "writes": ["src/web/**"],
        "network": [host + rng.choice(["", "", ":80", ":8080"]) for host in hosts],
        "local_ports": some(PORTS, 2),
        "local_binding": rng.random() < 0.5,
        "unix_sockets": some([*SOCKETS, "run", "run", "run/a"], 3),
    }
    tables = {
        "network": {"deny_addresses": some([f"{FAR}/32", "2001:db8::/64", "127.0.0.0/8"], 1)},
        "roles.me": mine,
        "roles.other": {"private": some(["run/a", "run/a/deep", "run/b"], 2)},
    }
    lines = (
        line
        for name, table in tables.items()
        for line in (f"[{name}]", *(f"{key} = {json.dumps(v)}" for key, v in table.items()))
    )
    return "\n".join(lines), mine["local_binding"]


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


def serve_sockets(repo, lab):
    for name in SOCKETS:
        address = name.replace("@", "\0") if name[0] == "@" else str(repo.root / name)
        lab.keep(socket.create_server(address, family=socket.AF_UNIX, backlog=512))
    repo.hand_over()


FOLDERS = dict.fromkeys(["run/a/deep/", "run/b/", "src/web/"], "")


def test_what_a_run_reaches_equals_what_explain_says(make_repo, who, lab):
    repo = make_repo(SHOP, FOLDERS, user=who)
    serve_sockets(repo, lab)
    for port in PORTS:
        lab.web(port)
        lab.web(port, far=False)
    tally = Counter()
    for seed in range(who == "user", POLICIES, 2):
        text, binds = draw_policy(random.Random(seed))
        repo.write({"seisin.toml": text})
        given = f"dialled, proxied, binds = {[*SOCKETS, *DIRECT]}, {PROXIED}, {binds}\n"
        run = hold(repo, "me", given + ATTEMPTS, "--run-id", f"r{seed}")
        end(run)
        policy = seisin_linux.load_policy(repo.root / "seisin.toml")
        reasons = {}
        for event in seisin_linux.read_events(policy, run=f"r{seed}"):
            reasons.setdefault(event.target, set()).add(event.reason)
        for target, inside, reached in run.told:
            context = f"seed {seed}: {target}: {inside}\n{text}"
            name, _, port = target.rpartition(":")
            if inside["allowed"] and name in NAMES and not reached:
                # `explain` resolves no name, and says so. With the address, the verdict agrees.
                assert "deny_addresses" in inside["advice"][0], context
                resolved = Endpoint(name, int(port), NAMES[name])
                verdict = judge_connection(rules_for(policy, "me"), resolved)
                assert reasons[target] == {verdict.reason} == {"address"}, context
                continue
            assert inside["allowed"] == reached, context
            assert reasons.get(target, set()) == (set() if reached else {inside["reason"]}), context
            if inside["reason"] != "own_server":
                outside = seisin_linux.verdict(policy, "me", "connect", target)
                assert (outside.allowed, outside.reason) == (reached, inside["reason"]), context
            tally[inside["reason"]] += 1
    print(dict(tally))
    assert tally.keys() >= {"listed", "own_server", "unlisted", "address", "private"}


@pytest.mark.parametrize("listed", ["run/a/s", "run"])
def test_listing_a_socket_does_not_open_another_roles_private_folder(make_repo, who, lab, listed):
    policy = f'[roles.web]\nunix_sockets = ["{listed}"]\n[roles.api]\nprivate = ["run/%s"]\n'
    repo = make_repo(policy % "a", FOLDERS, user=who)
    serve_sockets(repo, lab)
    connect = "import socket; socket.socket(socket.AF_UNIX).connect('run/a/s')"
    assert "PermissionError" in repo.py("web", connect).stderr
    assert denials(repo, "socket", "reason", "owners") == {("private", ("api",))}
    assert "it is private to api" in repo.cli("explain", "web", "connect", "./run/a/s").stdout
    repo.write({"seisin.toml": policy % "b"})
    assert repo.py("web", connect).returncode == 0
    assert repo.cli("explain", "web", "connect", "./run/a/s").returncode == 0


def test_the_api_names_the_run_that_holds_a_port_as_explain_does(make_repo, lab):
    repo = make_repo(f"{SHOP}local_binding = true\n")
    backend = hold(repo, "backend", "server = listening(AF_INET, ('127.0.0.1', 8080))")
    policy = seisin_linux.load_policy(repo.root / "seisin.toml")
    verdict = seisin_linux.verdict(policy, "frontend", "connect", "8080")
    said = json.loads(repo.cli("explain", "frontend", "connect", "8080", "--json").stdout)
    assert (verdict.reason, verdict.owners) == ("owned", ("backend",))
    assert (said["reason"], said["owners"]) == ("owned", ["backend"])
    end(backend)

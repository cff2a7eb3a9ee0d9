import json
import socket
import subprocess

import pytest

from seisin_linux.sandbox.seccomp import HANDOVER_FLAGS
from tests.lab import FAR, FAR6, NEAR, Lab
from tests.sandbox.probes import DENIED, assert_allowed, assert_denied, attempt, denials, end, hold

POLICY = f"""\
[network]
allow = ["good.test", "six.test", "self.test", "loop.test"]

[roles.frontend]
writes = ["src/web/**"]

[roles.backend]
writes = ["src/api/**"]
local_binding = true

[roles.tester]
local_ports = [8080]

[roles.intranet]
network = ["self.test", "{NEAR}"]

[roles.anywhere]
network = "*"

[roles.offline]
network = []

[roles.flexible]
local_ports = ["$PORT"]
"""
PROXY_PORT = "int(os.environ['http_proxy'].rpartition(':')[2])"
# A program must be able to tell that a protocol is not to be had, and fall back.
UNAVAILABLE = DENIED | {"EPROTONOSUPPORT", "EAFNOSUPPORT", "EOPNOTSUPP", "ENOTSUP"}


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def repo(make_repo, who, lab):
    return make_repo(POLICY, user=who)


def statuses(repo, role, *urls, **options):
    """Asks through the proxy, loopback too."""
    script = "; ".join(f"curl -s --noproxy '' -o /dev/null -w '%{{http_code}} ' {u}" for u in urls)
    return repo.sh(role, script, **options).stdout.split()


def test_the_proxy_admits_listed_names_and_no_other_name_or_address(repo, lab):
    web = lab.web(80)
    urls = [f"http://{host}/hello" for host in ("good.test", "six.test", "bad.test", FAR)]
    assert statuses(repo, "frontend", *urls) == ["200", "200", "403", "403"]
    assert web.requests == ["good.test /hello", "six.test /hello"]
    assert denials(repo, "network", "source", "action", "target", "reason") == {
        ("proxy", "connect", "bad.test:80", "unlisted"),
        ("proxy", "connect", f"{FAR}:80", "unlisted"),
    }
    assert statuses(repo, "anywhere", *urls) == ["200"] * 4
    assert statuses(repo, "offline", urls[0]) == ["403"]


def test_a_name_is_no_way_to_this_machine(repo, lab):
    lab.web(8080, far=False)
    own, loop = "http://self.test:8080/hello", "http://loop.test:8080/hello"
    assert statuses(repo, "anywhere", own, loop, f"http://{NEAR}:8080/hello") == ["403"] * 3
    assert {reason for (reason,) in denials(repo, "network", "reason")} == {"address"}
    assert statuses(repo, "intranet", own) == ["200"]
    assert statuses(repo, "tester", loop, own) == ["200", "403"]


def test_deny_addresses_closes_a_range_to_allowed_names(repo, lab):
    lab.web(80)
    closed = POLICY.replace("[network]", '[network]\ndeny_addresses = ["198.51.100.0/24"]')
    repo.write({"seisin.toml": closed})
    urls = "http://good.test/hello", "http://six.test/hello"
    assert statuses(repo, "frontend", *urls) == ["403", "200"]


def test_the_supervisors_own_proxy_is_used_and_its_login_stays_outside(repo, lab):
    upstream, web = lab.web(3128), lab.web(80)
    env = {"http_proxy": f"http://me:hunter2@{FAR}:3128", "no_proxy": "six.test"}
    urls = [f"http://{host}.test/hello" for host in ("good", "six", "bad")]
    assert statuses(repo, "frontend", *urls, env=env) == ["200", "200", "403"]
    assert upstream.requests == ["good.test http://good.test/hello"]
    assert web.requests == ["six.test /hello"]
    assert "hunter2" not in repo.sh("frontend", "env", env=env).stdout


def test_direct_connections_are_denied_and_journalled(repo, lab):
    lab.web(80)
    acts = {
        "IPv4": f"reach(('{FAR}', 80))",
        "IPv6": f"reach(('{FAR6}', 80), AF_INET6)",
        "mapped": f"reach(('::ffff:{FAR}', 80), AF_INET6)",
    }
    assert_denied(repo, "anywhere", acts)
    assert denials(repo, "network", "target") >= {(f"{FAR}:80",), (f"[{FAR6}]:80",)}
    assert_allowed(repo, None, acts)


def test_a_cleared_proxy_variable_leads_nowhere(repo, lab):
    web = lab.web(80)
    script = "unset http_proxy all_proxy ALL_PROXY; curl -sS http://good.test/hello"
    assert repo.sh("frontend", script).returncode == 7
    assert (web.requests, denials(repo, "network", "target")) == ([], {(f"{FAR}:80",)})
    assert repo.call("sh", "-c", script).stdout == "hello"


@pytest.mark.parametrize(
    "act",
    [
        f"reach(('{FAR}', 80), AF_INET, IPPROTO_MPTCP)",
        f"socket().sendto(b'x', MSG_FASTOPEN, ('{FAR}', 80))",
        f"socket().sendmsg([b'x'], [], MSG_FASTOPEN, ('{FAR}', 80))",
    ],
    ids=["mptcp", "fast-open", "fast-open-sendmsg"],
)
def test_tcp_by_another_door_is_denied_and_journalled(repo, lab, act):
    lab.web(80)
    assert_denied(repo, "anywhere", {"act": act}, errors=UNAVAILABLE)
    assert denials(repo, "network", "verdict") == {("denied",)}
    assert_allowed(repo, None, {"act": act})


def test_a_name_server_is_asked_nothing_from_inside(repo, lab):
    with lab.far():
        server = lab.keep(socket.socket(type=socket.SOCK_DGRAM))
    server.bind((FAR, 53))
    server.settimeout(60)
    script = "RES_OPTIONS='timeout:1 attempts:1' getent ahostsv4 {}.test"
    assert repo.sh("anywhere", script.format("inside")).returncode == 2
    assert denials(repo, "network", "target", "reason") == {(f"{FAR}:53", "protocol")}
    assert statuses(repo, "frontend", "http://unlisted.test") == ["403"]
    repo.call("sh", "-c", script.format("outside"))
    assert b"outside" in server.recv(512)


def test_no_datagram_leaves_a_run(repo, lab):
    with lab.far():
        server = lab.keep(socket.socket(socket.AF_INET6, socket.SOCK_DGRAM))
    server.bind(("::", 53))
    server.settimeout(60)

    def acts(word):
        udp = "socket(AF_INET, SOCK_DGRAM)"
        return {
            "sendto": f"{udp}.sendto(b'{word}', ('{FAR}', 53))",
            "sendmsg": f"{udp}.sendmsg([b'{word}'], [], 0, ('{FAR}', 53))",
            "connect": f"s = {udp}; s.connect(('{FAR}', 53)); s.send(b'{word}')",
            "IPv6": f"socket(AF_INET6, SOCK_DGRAM).sendto(b'{word}', ('{FAR6}', 53))",
        }

    assert_denied(repo, "anywhere", acts("inside"), errors=UNAVAILABLE)
    assert denials(repo, "network", "target") == {(f"{FAR}:53",), (f"[{FAR6}]:53",)}
    # These flags take a send past the broker. The socket itself is mute.
    unseen = f"socket(AF_INET, SOCK_DGRAM).sendmsg([b'inside'], [], {{}}, ('{FAR}', 53))"
    assert_denied(
        repo, "anywhere", {"unseen": unseen.format(HANDOVER_FLAGS)}, errors=DENIED | {"EPIPE"}
    )
    assert_allowed(repo, None, acts("outside"))
    assert [server.recv(16) for _ in range(4)] == [b"outside"] * 4


def test_raw_and_packet_sockets_are_denied_even_to_root(make_repo, lab):
    repo = make_repo(POLICY, user="root")
    acts = {
        "raw": "socket(AF_INET, SOCK_RAW, IPPROTO_ICMP)",
        "raw6": "socket(AF_INET6, SOCK_RAW, IPPROTO_ICMPV6)",
        "packet": "socket(AF_PACKET, SOCK_RAW)",
    }
    assert_denied(repo, "anywhere", acts, errors=UNAVAILABLE)
    assert_allowed(repo, None, acts)


def test_the_proxys_port_is_open_on_the_proxys_address_alone(repo, lab):
    wait = f"print({PROXY_PORT}, flush=True); input()"
    source = f"""import os, socket
{wait}
print([socket.socket().connect_ex((a, {PROXY_PORT})) for a in ('127.0.0.1', '127.0.0.2', '{FAR}')])
"""
    run = repo.start("run", "frontend", "--", repo.python, "-BIc", source, stdin=subprocess.PIPE)
    port = int(run.stdout.readline())
    lab.web(port)
    lab.keep(socket.create_server(("127.0.0.2", port)))
    assert_allowed(repo, None, {a: f"reach(('{a}', {port}))" for a in ("127.0.0.2", FAR)})
    assert json.loads(run.communicate("\n")[0]) == [0, 13, 13]


def test_one_run_cannot_borrow_anothers_proxy(repo, lab):
    wide = hold(repo, "anywhere")
    port = int(wide.environ["http_proxy"].rpartition(":")[2])
    assert_denied(repo, "offline", {"direct": f"reach(('127.0.0.1', {port}))"})
    assert statuses(repo, "offline", f"http://127.0.0.1:{port}/") == ["403"]
    assert denials(repo, "network", "owners") == {(("anywhere",),)}
    assert_allowed(repo, None, {"direct": f"reach(('127.0.0.1', {port}))"})
    end(wide)


def test_a_port_belongs_to_the_run_that_listens_until_local_ports_opens_it(repo):
    backend = hold(repo, "backend", "server = listening(AF_INET, ('127.0.0.1', 8080))")
    acts = {"connect": "reach(('127.0.0.1', 8080))"}
    assert_denied(repo, "frontend", acts)
    found = denials(repo, "network", "role", "target", "owners", "reason")
    assert found == {("frontend", "127.0.0.1:8080", ("backend",), "owned")}
    assert "port 8080 belongs to backend" in repo.cli("tail").stdout
    assert "it belongs to backend" in repo.cli("explain", "frontend", "connect", "8080").stdout
    assert_allowed(repo, "tester", acts)
    assert_allowed(repo, "flexible", acts, "--var", "PORT=8080")
    end(backend)


def test_local_ports_opens_that_port_on_loopback_alone(repo, lab):
    for port, far in ((8080, False), (8081, False), (8080, True)):
        lab.web(port, far=far)
    listed = {"four": "reach(('127.0.0.1', 8080))", "six": "reach(('::1', 8080), AF_INET6)"}
    others = {"port": "reach(('127.0.0.1', 8081))", "far": f"reach(('{FAR}', 8080))"}
    assert_allowed(repo, "tester", listed)
    assert_denied(repo, "tester", others)
    assert_allowed(repo, None, others)


def test_only_local_binding_lets_a_role_listen(repo):
    acts = {
        "bind": "listening(AF_INET, ('127.0.0.1', 8090))",
        "any port": "listening(AF_INET6, ('::1', 0))",
        "unbound": "socket().listen()",
    }
    assert_denied(repo, "frontend", acts)
    assert ("bind", "127.0.0.1:8090") in denials(repo, "network", "action", "target")
    assert_allowed(repo, None, acts)
    assert_allowed(repo, "backend", acts)


def test_a_profiles_servers_listen_only_on_loopback_and_on_free_ports(repo, lab):
    lab.keep(socket.create_server(("127.0.0.1", 5432)))
    repo.write({".seisin-profiles/serving.toml": "loopback_servers = true\n"})
    repo.write({"seisin.toml": f'{POLICY}profiles = ["serving"]\n'.replace('"$PORT"', "")})
    own = {
        "own": "s = listening(AF_INET, ('127.0.0.1', 0)); reach(s.getsockname())",
        "own6": "listening(AF_INET6, ('::1', 0))",
    }
    others = {
        "chosen port": "listening(AF_INET, ('127.0.0.1', 8090))",
        "everywhere": "listening(AF_INET, ('0.0.0.0', 0))",
        "everywhere6": "listening(AF_INET6, ('::', 0))",
        "unbound": "socket().listen()",
        # With IP_BIND_ADDRESS_NO_PORT, a socket can be bound twice.
        "bound anew": "s = socket(); s.setsockopt(0, 24, 1); s.bind(('127.0.0.1', 0));"
        "s.bind(('0.0.0.0', 0)); s.listen()",
        "foreign": "reach(('127.0.0.1', 5432))",
    }
    assert_allowed(repo, "flexible", own)
    assert_denied(repo, "flexible", others)
    assert_allowed(repo, None, others)


def test_local_binding_reaches_the_runs_own_servers_and_no_others(repo, lab):
    lab.keep(socket.create_server(("127.0.0.1", 5432)))
    own = "s = listening(AF_INET, ('127.0.0.1', 0)); reach(s.getsockname())"
    through_proxy = (
        f"c = create_connection(('127.0.0.1', {PROXY_PORT}));"
        "c.sendall(b'CONNECT 127.0.0.1:5432 HTTP/1.0\\r\\n\\r\\n');"
        "assert b' 403 ' in c.recv(99)"
    )
    acts = {
        "own": own,
        "twin": "twin = listening(AF_INET, ('127.0.0.2', 5432))",
        "twin6": "twin6 = listening(AF_INET6, ('::1', 5432))",
        "foreign": "reach(('127.0.0.1', 5432))",
        "proxy refuses": through_proxy,
    }
    results = attempt(repo, "backend", acts)
    assert (results["own"], results["foreign"], results["proxy refuses"]) == ("ok", "EACCES", "ok")


def test_a_port_that_the_run_gave_up_is_no_longer_its_own(repo, lab):
    source = """import socket
socket.create_server(('127.0.0.1', 8090)).close()
print(flush=True); input()
print(socket.socket().connect_ex(('127.0.0.1', 8090)))
"""
    run = repo.start("run", "backend", "--", repo.python, "-BIc", source, stdin=subprocess.PIPE)
    run.stdout.readline()
    lab.keep(socket.create_server(("127.0.0.1", 8090)))
    assert run.communicate("\n")[0] == "13\n"


def test_without_the_broker_the_network_is_shut(repo, lab):
    lab.web(80)
    acts = {
        "tcp": f"reach(('{FAR}', 80))",
        "mptcp": f"reach(('{FAR}', 80), AF_INET, IPPROTO_MPTCP)",
        "udp": f"socket(AF_INET, SOCK_DGRAM).sendto(b'x', ('{FAR}', 53))",
    }
    assert_denied(repo, "offline", acts, "--no-broker", errors=UNAVAILABLE)
    assert_allowed(repo, None, acts)


def test_explain_agrees_with_the_run(shop):
    shop.write({"seisin.toml": POLICY})
    asked = ("frontend", "good.test"), ("frontend", "bad.test"), ("tester", "localhost:8080")
    assert [shop.cli("explain", r, "connect", t).returncode for r, t in asked] == [0, 1, 0]


def test_ps_shows_a_live_run_with_its_tree_and_port_until_it_ends(repo):
    setup = """import subprocess
server = listening(AF_INET, ('127.0.0.1', 8080))
told = subprocess.Popen(['sh', '-c', 'read line', '\\x1b[2J']).pid"""
    backend = hold(repo, "backend", setup)
    (run,) = json.loads(repo.cli("ps", "--json").stdout)
    assert (run["role"], run["run"]) == ("backend", backend.environ["SEISIN_RUN_ID"])
    assert run["ports"] == [8080] and run["memory_bytes"] > 1e6
    tree = [(process["pid"], process["depth"]) for process in run["processes"]]
    assert tree == [(backend.inner_pid, 0), (backend.told, 1)]
    everywhere = json.loads(repo.cli("ps", "--all", "--json", cwd="/").stdout)
    assert run["run"] in [each["run"] for each in everywhere]
    text = repo.cli("ps").stdout
    assert "8080" in text and "\\x1b[2J" in text and "\x1b" not in text
    end(backend)
    assert repo.cli("ps", "--json").stdout == "[]\n"

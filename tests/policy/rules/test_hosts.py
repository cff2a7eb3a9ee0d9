import pytest
from hypothesis import given
from hypothesis import strategies as st

from seisin_linux.base.errors import Refusal
from seisin_linux.policy.parse.load import parse_policy
from seisin_linux.policy.rules.context import rules_for
from seisin_linux.policy.rules.explaining import explain
from seisin_linux.policy.rules.network.addresses import DENY_LISTED, LOOPBACK, OWN, address_problem
from seisin_linux.policy.rules.network.connections import NO_RUNS
from seisin_linux.policy.rules.network.hosts import (
    canonical_host,
    check_host_pattern,
    host_allowed,
    split_target,
)


@pytest.mark.parametrize(
    ("pattern", "host", "allowed"),
    [
        ("github.com", "github.com", True),
        ("github.com", "GitHub.COM", True),
        ("GitHub.com.", "github.com", True),
        ("github.com", "github.com.", True),
        ("github.com", "github.com..", False),
        ("github.com", "api.github.com", False),
        ("github.com", "github.com.evil.test", False),
        ("github.com", "github.com\0.evil.test", False),
        ("github.com", "g\u0456thub.com", False),
        ("*.github.com", "api.github.com", True),
        ("*.github.com", "a.b.GITHUB.com.", True),
        ("*.github.com", "github.com", False),
        ("*.github.com", ".github.com", False),
        ("*.github.com", "evilgithub.com", False),
        ("*.github.com", "evil.test\0.github.com", False),
        ("*.github.com", "evil.test/.github.com", False),
        ("*.github.com", "evil.test\uff0f.github.com", False),
        ("*.github.com", "::1%.github.com", False),
        ("bücher.example", "xn--bcher-kva.example", True),
        ("*.xn--bcher-kva.example", "www.BÜCHER.example", True),
        ("straße.example", "xn--strae-oqa.example", True),
        ("straße.example", "strasse.example", False),
        ("example.com", "example\u3002com", True),
        ("*", "anything.example", True),
        ("*", "", False),
        ("10.0.0.5", "10.0.0.5", True),
        ("10.0.0.5", "[::ffff:10.0.0.5]", True),
        ("*.0.0.5", "10.0.0.5", False),
        ("2001:db8::1", "[2001:DB8:0::1]", True),
    ],
)
def test_a_pattern_admits_just_the_hosts_it_names(pattern, host, allowed):
    assert host_allowed([pattern], host) is allowed


@pytest.mark.parametrize(
    ("pattern", "host"),
    [
        ("A.example.:22", "a.example"),
        ("*.example:22", "a.example"),
        ("*:22", "a.example"),
        ("192.0.2.1:22", "192.0.2.1"),
        ("[2001:db8::1]:22", "2001:db8::1"),
    ],
)
def test_a_pattern_with_a_port_admits_that_port_alone(pattern, host):
    assert check_host_pattern(pattern) is None
    assert [host_allowed([pattern], host, port) for port in (22, 443)] == [True, False]


def test_the_last_group_of_an_ipv6_address_is_no_port():
    assert host_allowed(["2001:db8::1:22"], "2001:db8::1:22", 443)
    assert not host_allowed(["2001:db8::1:22"], "2001:db8::1", 22)


@pytest.mark.parametrize(
    "text", ["127.1", "0x7f000001", "2130706433", "0177.0.0.1", "127.0.0.1.", "[::ffff:7f00:1]"]
)
def test_every_spelling_of_an_address_is_that_address(text):
    assert canonical_host(text) == "127.0.0.1"


@given(st.text(max_size=30) | st.text("a1x.:[]-0fß\u3002", max_size=14))
def test_the_canonical_spelling_is_stable_and_plain(text):
    check_host_pattern(text)
    split_target(text)
    if host := canonical_host(text):
        assert canonical_host(host) == host
        assert set(host) <= set("abcdefghijklmnopqrstuvwxyz0123456789-_.:")


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("https://github.com", "scheme"),
        ("10.0.0.0/8", "range"),
        ("github.com:0", "port"),
        ("github.com:https", "port"),
        ("*:65536", "port"),
        ("localhost:8080", "local_ports"),
        ("*.10.0.0.1:80", "address"),
        ("*github.com", "`*`"),
        ("api.*.com", "`*`"),
        ("*.10.0.0.1", "address"),
        ("git hub.com", "neither"),
        ("1.2.3.4.5", "neither"),
        ("", "neither"),
    ],
)
def test_a_bad_pattern_is_told_what_is_wrong(text, word):
    assert word in check_host_pattern(text)


@pytest.mark.parametrize("text", ["*", "*.a.example", "a_b.example", "bücher.example", "fd00::1"])
def test_a_good_pattern_has_no_problem(text):
    assert check_host_pattern(text) is None


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("A.example:443", ("a.example", 443)),
        ("[::1]:80", ("::1", 80)),
        *((bad, None) for bad in ("a.example", "a:0", "a:65536", "a:+1", "a:b:1", ":80", "::1:80")),
    ],
)
def test_a_target_splits_into_host_and_port(text, place):
    assert split_target(text) == place


@pytest.mark.parametrize(
    ("kind", "addresses"),
    [
        ("loopback", "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::7f00:1"),
        ("loopback", "2002:7f00:1:: ::ffff:0:7f00:1 2001:0:808:808::80ff:fffe"),
        ("loopback", "0.0.0.0 :: ::ffff:0.0.0.0"),
        ("reserved", "0.1.2.3"),
        ("link-local", "169.254.169.254 fe80::1 ::ffff:169.254.0.1 64:ff9b::a9fe:a9fe"),
        ("multicast", "224.0.0.1 255.255.255.255 ff02::1"),
        ("metadata", "100.100.100.200 168.63.129.16 fd00:ec2::254"),
    ],
)
def test_the_guard_names_each_kind_of_address(kind, addresses):
    for address in addresses.split():
        assert kind in address_problem(address, hosts=["*"]), address


@pytest.mark.parametrize("address", ["10.1.2.3", "192.168.0.9", "fd12::1", "::ffff:10.1.2.3"])
def test_private_ranges_are_open_until_the_policy_closes_them(address):
    private = ["10.0.0.0/8", "192.168.0.1/16", "fc00::/7"]
    assert address_problem(address) is None
    assert address_problem(address, denied=private) == DENY_LISTED
    assert address_problem("203.0.113.5", denied=private) is None


def test_a_listed_address_passes_unless_it_is_loopback_or_denied():
    assert address_problem("10.0.0.5", own=True) == OWN
    assert address_problem("10.0.0.5", own=True, hosts=["10.0.0.5"]) is None
    assert address_problem("169.254.1.1", hosts=["169.254.1.1"]) is None
    assert address_problem("127.0.0.1", hosts=["127.0.0.1"]) == LOOPBACK
    assert address_problem("0.0.0.0", hosts=["0.0.0.0"]) == LOOPBACK
    assert address_problem("10.0.0.5", hosts=["10.0.0.5"], denied=["10.0.0.0/8"]) == DENY_LISTED


def judge_connect(rules, target):
    return explain(rules, "connect", target, None, NO_RUNS).verdict


POLICY = """\
[network]
allow = ["*.a.example"]
deny_addresses = ["10.0.0.0/8"]
[roles.web]
local_ports = [8080]
unix_sockets = ["@bus", "/srv/sockets"]
[roles.any]
network = "*"
"""


@pytest.mark.parametrize(
    ("role", "target", "expected"),
    [
        ("web", "x.a.example", (True, "listed", 2)),
        ("web", "https://x.a.example/path", (True, "listed", 2)),
        ("web", "b.example:443", (False, "unlisted", None)),
        ("web", "localhost:8080", (True, "listed", 5)),
        ("web", "8081", (False, "unlisted", None)),
        ("web", "@bus", (True, "listed", 6)),
        ("web", "http://0.0.0.0:8080?q=a/b", (True, "listed", 5)),
        ("web", "/srv/sockets/db", (True, "listed", 6)),
        ("web", "/run/other.sock", (False, "unlisted", None)),
        ("any", "127.0.0.1:8080", (False, "unlisted", None)),
        ("any", "10.1.1.1", (False, "address", 3)),
        ("any", "169.254.1.1", (False, "address", None)),
    ],
)
def test_a_connection_is_explained_with_its_line(tmp_path, role, target, expected):
    rules = rules_for(parse_policy(POLICY, str(tmp_path / "seisin.toml")), role)
    verdict = judge_connect(rules, target)
    assert (verdict.allowed, verdict.reason, verdict.line) == expected


@pytest.mark.parametrize("target", ["a b", "localhost", "a.example:http"])
def test_a_target_that_cannot_be_judged_is_refused(tmp_path, target):
    with pytest.raises(Refusal):
        judge_connect(rules_for(parse_policy(POLICY, str(tmp_path / "seisin.toml")), "web"), target)


@pytest.mark.parametrize("target", ["./a\0.sock", "./a\ud800.sock"])
def test_a_socket_that_no_path_could_name_is_refused(tmp_path, target):
    rules = rules_for(parse_policy(POLICY, str(tmp_path / "seisin.toml")), "web")
    assert judge_connect(rules, "./a.sock").reason == "unlisted"
    with pytest.raises(Refusal, match="is not a path"):
        judge_connect(rules, target)

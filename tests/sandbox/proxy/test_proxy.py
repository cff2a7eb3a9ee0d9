"""The proxy in this process, against servers on loopback. Names resolve through a table."""

import contextlib
import functools
import socket
import struct
import threading
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seisin_linux.linux import routes
from seisin_linux.policy.parse.load import parse_policy
from seisin_linux.policy.rules.context import rules_for
from seisin_linux.policy.rules.network.connections import judge_connection
from seisin_linux.sandbox.proxy import handshake, server
from seisin_linux.sandbox.proxy.admission import Admission
from seisin_linux.sandbox.proxy.failures import Failure
from seisin_linux.sandbox.proxy.http import Exchange
from seisin_linux.sandbox.proxy.upstream import upstream_for
from tests.support import wait_for

OK = b"HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nhi"


def read_all(peer):
    return b"".join(iter(lambda: peer.recv(65536), b""))


def read_until(peer, end):
    data = b""
    while not data.endswith(end):
        byte = peer.recv(1)
        assert byte, data
        data += byte
    return data


@pytest.fixture
def origin():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        yield listener


@pytest.fixture
def start(origin, monkeypatch, tmp_path):
    @functools.cache
    def rules_of(policy):
        return rules_for(parse_policy(policy, str(tmp_path / "seisin.toml")), "web")

    stack = contextlib.ExitStack()
    looked_up = []

    def getaddrinfo(host, *_, **__):
        looked_up.append(host)
        if host == b"remote.test":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", 0))]

    def start(environ=None, deny_addresses=()):
        monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        stack.callback(listener.shutdown, socket.SHUT_RDWR)
        port = origin.getsockname()[1]
        proxy = SimpleNamespace(port=port, ports={port}, denials=[], looked_up=looked_up)
        proxy.hosts = ["good.test", "remote.test"]

        def judge(endpoint):
            policy = f"[network]\ndeny_addresses = {list(deny_addresses)}\n[roles.web]\n"
            policy += f"network = {proxy.hosts}\nlocal_ports = {list(proxy.ports)}\n"
            return judge_connection(rules_of(policy), endpoint)

        admission = Admission(judge, environ or {}, lambda *denial: proxy.denials.append(denial))
        threading.Thread(target=server.serve, args=[listener, admission], daemon=True).start()

        def send(data):
            client = stack.enter_context(socket.socket())
            client.settimeout(60)
            client.connect(listener.getsockname())
            client.sendall(data.replace(b"PORT", b"%d" % port))
            return client

        def accept():
            peer = stack.enter_context(origin.accept()[0])
            peer.settimeout(60)
            return peer

        proxy.send, proxy.accept = send, accept
        return proxy

    with stack:
        yield start


@pytest.fixture
def proxy(start):
    return start()


def connect(target):
    return b"CONNECT %s HTTP/1.1\r\nHost: x\r\n\r\n" % target


def socks_request(host, port, command=1):
    return bytes([5, 1, 0, 5, command, 0, 3, len(host)]) + host + port.to_bytes(2)


def test_a_tunnel_carries_early_bytes_and_survives_a_half_close(proxy):
    client = proxy.send(connect(b"GOOD.test.:PORT") + b"early")
    client.shutdown(socket.SHUT_WR)
    with proxy.accept() as peer:
        assert read_all(peer) == b"early"
        peer.sendall(b"late")
    assert read_all(client) == b"HTTP/1.1 200 Connection established\r\n\r\nlate"
    assert proxy.looked_up == [b"good.test"]


def test_a_denied_name_is_not_looked_up_and_the_reply_says_how_to_ask(proxy):
    reply = read_all(proxy.send(connect(b"bad.test:443")))
    assert reply.startswith(b"HTTP/1.1 403 seisin: denied connect bad.test:443")
    assert b'add "bad.test" to the role\'s `network`' in reply
    assert (proxy.denials, proxy.looked_up) == ([("bad.test", 443, "unlisted")], [])


def test_a_denial_is_still_read_by_a_client_that_was_uploading(proxy):
    head = b"POST http://bad.test/ HTTP/1.1\r\nHost: x\r\nContent-Length: 500000\r\n\r\n"
    assert read_all(proxy.send(head + bytes(500_000))).startswith(b"HTTP/1.1 403")


@pytest.mark.parametrize(
    ("host", "reason"),
    [
        (b"good.test", "address"),
        (b"localhost", "unlisted"),
        (b"127.1", "unlisted"),
        (b"0.0.0.0", "unlisted"),
    ],
)
def test_loopback_follows_local_ports_under_every_name(proxy, host, reason):
    assert b" 200 " in read_until(proxy.send(connect(host + b":PORT")), b"\r\n\r\n")
    proxy.ports.clear()
    proxy.hosts += ["*", host.decode()]
    assert b"`local_ports`" in read_all(proxy.send(connect(host + b":PORT")))
    assert [denial[2] for denial in proxy.denials] == [reason]


def test_deny_addresses_shuts_an_allowed_name(start):
    proxy = start(deny_addresses=["127.0.0.0/8"])
    assert b"deny_addresses" in read_all(proxy.send(connect(b"good.test:PORT")))


def test_the_routing_table_knows_loopback_as_our_own():
    assert routes.is_local("127.3.2.1")
    assert not routes.is_local("203.0.113.77")


def test_a_host_that_is_down_or_unknown_is_an_error_and_no_denial(proxy, origin):
    origin.shutdown(socket.SHUT_RDWR)
    assert b"502 seisin: cannot reach" in read_all(proxy.send(connect(b"good.test:PORT")))
    assert b"502 seisin: cannot resolve" in read_all(proxy.send(connect(b"remote.test:1")))
    assert proxy.denials == []


def test_a_kept_alive_connection_carries_no_second_request(proxy):
    first = b"GET http://good.test:PORT?q HTTP/1.1\r\nHost: bad.test\r\n"
    second = b"GET http://bad.test/ HTTP/1.1\r\nHost: bad.test\r\n\r\n"
    client = proxy.send(first + b"Proxy-Authorization: x\r\n\r\n" + second)
    peer = proxy.accept()
    peer.sendall(OK)
    assert read_until(client, b"hi").count(b"Connection: close\r\n") == 1
    client.sendall(second)
    client.shutdown(socket.SHUT_WR)
    expected = b"GET /?q HTTP/1.1\r\nHost: good.test:%d\r\nConnection: close\r\n\r\n"
    assert read_all(peer) == expected % proxy.port


def test_a_chunked_upload_follows_100_continue(proxy):
    head = b"PUT http://good.test:PORT/ HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n"
    client = proxy.send(head + b"Expect: 100-continue\r\n\r\n")
    peer = proxy.accept()
    read_until(peer, b"\r\n\r\n")
    peer.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
    assert read_until(client, b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(b"3\r\nabc\r\n0\r\n\r\nGET / HTTP/1.1\r\n\r\n")
    client.shutdown(socket.SHUT_WR)
    assert read_all(peer) == b"3\r\nabc\r\n0\r\n\r\n"
    peer.sendall(OK)
    assert b"keep-alive" not in read_until(client, b"hi")


CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nSum: 1\r\n\r\n"


def exchange(proxy, request, response):
    """The head that the server got, and all that the client got."""
    client = proxy.send(request)
    with proxy.accept() as peer:
        head = read_until(peer, b"\r\n\r\n")
        peer.sendall(response)
    return head, read_all(client)


def test_an_http_1_0_client_gets_no_chunks_and_no_interim_response(proxy):
    request = b"GET http://good.test:PORT/ HTTP/1.%d\r\nHost: x\r\n\r\n"
    response = b"HTTP/1.1 103 Early Hints\r\n\r\n" + CHUNKED
    old, new = (exchange(proxy, request % minor, response)[1] for minor in (0, 1))
    assert old == b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nhi"
    assert new.startswith(b"HTTP/1.1 103 ") and new.endswith(b"2\r\nhi\r\n0\r\nSum: 1\r\n\r\n")


def test_headers_for_one_hop_go_no_further_in_either_direction(proxy):
    hop = b"Connection: One, content-length\r\nconnection: two\r\nOne: 1\r\nTwo: 2\r\nKept: 3\r\n"
    request = b"GET http://good.test:PORT/ HTTP/1.1\r\nHost: x\r\nTE: trailers\r\nUpgrade: a\r\n"
    end = b"Content-Length: 0\r\n\r\n"
    for head in exchange(proxy, request + hop + end, b"HTTP/1.1 200 OK\r\n" + hop + end):
        lines = {line for line in head.split(b"\r\n")[1:] if line and not line.startswith(b"Host")}
        assert lines == {b"Kept: 3", b"Content-Length: 0", b"Connection: close"}


def test_a_response_without_a_length_arrives_whole(proxy):
    request = b"GET http://good.test:PORT/ HTTP/1.1\r\nHost: x\r\n\r\n"
    reply = exchange(proxy, request, b"HTTP/1.0 200 OK\r\n\r\nhi")[1]
    assert reply.endswith(b"\r\n\r\n2\r\nhi\r\n0\r\n\r\n")


def test_a_broken_response_is_a_502_or_once_begun_a_reset(proxy):
    request = b"GET http://good.test:PORT/ HTTP/1.0\r\n\r\n"
    for response in (b"", b"SSH-2.0\r\n\r\n"):
        assert exchange(proxy, request, response)[1].startswith(b"HTTP/1.1 502 seisin: ")
    with pytest.raises(ConnectionResetError):
        exchange(proxy, request, CHUNKED[:-12])


UPGRADE = b"GET %b/chat HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: %b\r\n\r\n"
SWITCHED = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"


@pytest.mark.parametrize("scheme", [b"http", b"ws"])
def test_a_websocket_is_upgraded_and_then_carries_bytes_both_ways(proxy, scheme):
    client = proxy.send(UPGRADE % (scheme + b"://good.test:PORT", b"websocket") + b"early")
    peer = proxy.accept()
    assert read_until(peer, b"\r\n\r\n").endswith(
        b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    )
    peer.sendall(SWITCHED + b"hello")
    assert read_until(client, b"hello") == SWITCHED + b"hello"
    client.sendall(b"ping")
    assert read_until(peer, b"ping") == b"earlyping"
    peer.sendall(b"pong")
    assert read_until(client, b"pong") == b"pong"


def test_an_upgrade_that_the_server_declines_lets_nothing_more_through(proxy):
    client = proxy.send(UPGRADE % (b"ws://good.test:PORT", b"websocket") + b"early")
    peer = proxy.accept()
    read_until(peer, b"\r\n\r\n")
    peer.sendall(OK)
    read_until(client, b"hi")
    client.sendall(b"more")
    client.shutdown(socket.SHUT_WR)
    assert read_all(peer) == b""


def test_an_upstream_proxy_tunnels_a_websocket_and_is_offered_no_upgrade(start, origin):
    proxy = start({"all_proxy": f"http://127.0.0.1:{origin.getsockname()[1]}"})
    proxy.send(UPGRADE % (b"ws://remote.test", b"websocket"))
    assert read_until(proxy.accept(), b"\r\n\r\n").startswith(b"CONNECT remote.test:80 ")
    proxy.send(UPGRADE % (b"http://remote.test", b"h2c"))
    assert b"pgrade" not in read_until(proxy.accept(), b"\r\n\r\n")


def test_a_download_that_is_cut_short_does_not_end_cleanly(proxy):
    client = proxy.send(connect(b"good.test:PORT"))
    read_until(client, b"\r\n\r\n")
    with proxy.accept() as peer:
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    with pytest.raises(ConnectionResetError):
        read_all(client)


@pytest.mark.parametrize(
    ("request_text", "status"),
    [
        (b"GET / HTTP/1.1\r\nHost: good.test\r\n\r\n", 400),
        (b"GET https://good.test/ HTTP/1.1\r\nHost: x\r\n\r\n", 501),
        (b"GET http://good.test@bad.test/ HTTP/1.0\r\n\r\n", 403),
        (b"GET http://bad.test#@good.test/ HTTP/1.0\r\n\r\n", 403),
        (connect(b"good.test"), 400),
        (b"\x16\x03\x01", 400),
        (b"GET http://good.test/ HTTP/1.1\r\nA: " + b"a" * 70_000, 431),
        (
            b"PUT http://good.test/ HTTP/1.1\r\nHost: x\r\n"
            b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
            400,
        ),
    ],
    ids=range(8),
)
def test_a_bad_request_gets_its_status(proxy, request_text, status):
    assert read_all(proxy.send(request_text)).startswith(b"HTTP/1.1 %d seisin: " % status)


PIECES = b"GET |CONNECT |http://|a.test|:80|[::1]|/|@| HTTP/1.1|\r\n|Host: a|Content-Length: 1| "


@given(
    st.sampled_from([b"", b"PUT http://a/ HTTP/1.0\r\n", b"PUT http://a/ HTTP/1.1\r\nHost: a\r\n"]),
    st.lists(st.sampled_from(PIECES.split(b"|")) | st.binary(max_size=2)),
    st.binary(min_size=1),
)
def test_any_request_is_parsed_or_refused(start_line, pieces, body):
    try:
        request = Exchange(start_line + b"".join(pieces) + b"\r\n\r\n")
    except Failure as failure:
        assert failure.reply().startswith(b"HTTP/1.1 ")
    else:
        assert request.is_tunnel or request.head(for_proxy=False, authorization=None)
        assert request.is_tunnel or len(request.body(body)) <= len(body)


def test_a_silent_client_is_dropped(proxy, monkeypatch):
    monkeypatch.setattr(handshake, "HANDSHAKE_SECONDS", 0.1)
    with pytest.raises(ConnectionResetError):
        read_all(proxy.send(b"GET http"))


def test_clients_past_the_limit_are_turned_away_until_one_leaves(start, monkeypatch):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 8)
    proxy = start()
    waiting = [proxy.send(b"G") for _ in range(8)]
    assert b"503 seisin: too many connections" in read_all(proxy.send(b""))
    waiting[0].close()
    wait_for(lambda: b" 403 " in proxy.send(connect(b"bad.test:1")).recv(100))


def test_socks_reaches_an_allowed_host_only_and_only_by_tcp(proxy):
    client = proxy.send(socks_request(b"good.test", proxy.port) + b"ping")
    with proxy.accept() as peer:
        read_until(peer, b"ping")
        peer.sendall(b"pong")
    assert read_all(client) == b"\5\0\5\0\0\1" + bytes(6) + b"pong"
    assert read_all(proxy.send(socks_request(b"bad.test", 22)))[3] == 2
    assert read_all(proxy.send(socks_request(b"good.test", 53, command=3)))[3] == 7
    assert proxy.denials == [("bad.test", 22, "unlisted"), ("good.test", 53, "protocol")]


def test_an_upstream_proxy_gets_admitted_requests_with_its_login(start, origin):
    proxy = start({"all_proxy": f"http://me:p%40ss@127.0.0.1:{origin.getsockname()[1]}"})
    login = b"Proxy-Authorization: Basic bWU6cEBzcw==\r\n"
    assert b" 403 " in read_all(proxy.send(connect(b"bad.test:443")))
    assert b"loopback" in read_all(proxy.send(connect(b"good.test:443")))

    client, peer = proxy.send(connect(b"remote.test:443")), proxy.accept()
    head = read_until(peer, b"\r\n\r\n")
    assert head.startswith(b"CONNECT remote.test:443 ") and login in head
    peer.sendall(b"HTTP/1.0 200 OK\r\n\r\nbanner")
    assert read_until(client, b"banner").startswith(b"HTTP/1.1 200")

    proxy.send(b"GET http://remote.test/a HTTP/1.0\r\n\r\n")
    head = read_until(proxy.accept(), b"\r\n\r\n")
    assert head.startswith(b"GET http://remote.test/a ") and login in head

    client = proxy.send(connect(b"remote.test:443"))
    proxy.accept().sendall(b"HTTP/1.1 407 Who\r\n\r\n")
    assert b"502 seisin: the upstream proxy answered 407" in read_all(client)


def test_a_socks_upstream_gets_the_name_and_the_login(start, origin):
    proxy = start({"ALL_PROXY": f"socks5h://me:pw@127.0.0.1:{origin.getsockname()[1]}"})
    client, peer = proxy.send(connect(b"remote.test:443")), proxy.accept()
    peer.sendall(b"\5\2\1\0\5\0\0\1" + bytes(6) + b"banner")
    assert read_until(peer, b"\1\xbb") == b"\5\2\0\2\1\2me\2pw\5\1\0\3\x0bremote.test\1\xbb"
    assert read_until(client, b"banner").startswith(b"HTTP/1.1 200")


def test_an_unusable_upstream_is_not_gone_around_and_not_shown(start):
    proxy = start({"https_proxy": "https://me:hunter2@127.0.0.1"})
    reply = read_all(proxy.send(connect(b"good.test:PORT")))
    assert b"502 seisin: https_proxy" in reply and b"hunter2" not in reply


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("*", "a.test", True),
        ("b.test, .A.test", "x.a.test", True),
        ("*.a.test", "x.a.test", True),
        ("a.test", "xa.test", False),
        ("a.test:443", "a.test", True),
        ("a.test:80", "a.test", False),
        ("10.0.0.0/8", "10.2.3.4", True),
        ("10.0.0.0/8,,junk/", "a.test", False),
        ("", "localhost", True),
    ],
)
def test_no_proxy_exempts_hosts_from_the_upstream(no_proxy, host, direct):
    environ = {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": no_proxy}
    assert (upstream_for(environ, host, 443, plain_http=False) is None) is direct

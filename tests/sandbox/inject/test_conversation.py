"""The parser between a run and an opened host, as bytes in and bytes out."""

import base64
import json
from itertools import pairwise
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seisin_linux.policy.rules.model import KeyHost, RequestRule
from seisin_linux.sandbox.inject.checks import Checks
from seisin_linux.sandbox.inject.conversation import Conversation
from seisin_linux.sandbox.inject.stand_ins import InjectedKey

REAL, STAND_IN = b"made/up+4f9a1c7e2b8d6035", b"seisinAAAABBBBCCCCDDDDEE"
KEY = InjectedKey("TOKEN", REAL, STAND_IN, (KeyHost("TOKEN", "a.test", 0, 1),), False)
RULES = [RequestRule(("GET", "POST"), "a.test", 0, "/v1", "", 1)]
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
SECOND = b"DELETE /admin HTTP/1.1\r\nHost: a.test\r\n\r\n"
UPGRADE = b"Connection: Upgrade\r\nUpgrade: websocket\r\n"


def conversation(key=KEY):
    incidents = []
    talk = Conversation(Checks("a.test", 443, [key], RULES, incidents.append, verified=True))
    talk.incidents = incidents
    return talk


def request(line=b"GET /v1", headers=b"", body=b""):
    return b"%b HTTP/1.1\r\nHost: a.test\r\n%b\r\n%b" % (line, headers, body)


def asked(data, key=KEY):
    talk = conversation(key)
    talk.from_client(data)
    return talk


def pieces(data, cuts):
    places = sorted({0, len(data), *(cut % len(data) for cut in cuts)})
    return [data[start:end] for start, end in pairwise(places)]


def chunked(parts):
    return b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in parts) + b"0\r\n\r\n"


def unchunked(message):
    return b"".join(bytes(message).partition(b"\r\n\r\n")[2].split(b"\r\n")[1::2])


DOTS = r"""
    . .. ... %2e %2E%2e .%2e %252e%252e %25252e %25%32%65 %2525252525252e ..%2fx ..%5cx x\..
    x%2f..%2f.. ..; ..;a=b .%3b ..%00 ..%20 %20.. ..+ .%09. ..%0a ..%3f ..%23 ..# %u002e %c0%ae
    %e0%80%ae %ef%bc%8e%ef%bc%8e %e2%80%a5 ..%ef%bc%8fx %ef%bc%852e"""


@pytest.mark.parametrize("segment", DOTS.split())
@pytest.mark.parametrize("rest", ["", "/admin", "?a"])
def test_a_dot_segment_is_denied_in_each_spelling(segment, rest):
    talk = asked(request(f"GET /v1/{segment}{rest}".encode()))
    assert talk.for_client.startswith(b"HTTP/1.1 403") and not talk.for_server
    assert [incident.reason for incident in talk.incidents] == ["ambiguous"]


@pytest.mark.parametrize(
    "path",
    [
        "/v1",
        "/v1/",
        "/v1?a=../b",
        "/v1/.well-known",
        "/v1/a...b",
        "/v1/a%2Fb",
        "/v1/100%25",
        "/v1/caf%C3%A9",
    ],
)
def test_an_honest_path_goes_on_as_it_was_sent(path):
    assert asked(request(b"GET " + path.encode())).for_server.split()[1] == path.encode()


@pytest.mark.parametrize(
    "line", ["GET /", "GET /v10", "GET /V1", "GET /%761", "GET //v1", "GET /v1;a", "get /v1"]
)
def test_a_rule_covers_whole_segments_as_they_are_sent(line):
    talk = asked(request(line.encode()))
    assert [each[2:4] for each in talk.incidents] == [("request", line)] and not talk.for_server


def post(headers, body=SECOND):
    return request(b"POST /v1", headers + b"\r\n", body)


LENGTH, CHUNKS = b"Content-Length: %d" % len(SECOND), b"Transfer-Encoding: chunked"
SMUGGLED = {
    "pipelined": request() + SECOND,
    "after a short length": post(b"Content-Length: 1", b"x" + SECOND),
    "after the last chunk": post(CHUNKS, b"0\r\n\r\n" + SECOND),
    "length and chunks": post(b"Content-Length: 50\r\n" + CHUNKS, b"0\r\n\r\n" + SECOND),
    "chunks and length": post(CHUNKS + b"\r\nContent-Length: 4", chunked([SECOND])),
    "two lengths": post(b"Content-Length: 0\r\n" + LENGTH),
    "a signed length": post(LENGTH.replace(b" ", b" +")),
    "a space before the colon": post(LENGTH + b"\r\nTransfer-Encoding : chunked"),
    "an unknown coding": post(LENGTH + b"\r\nTransfer-Encoding: xchunked"),
    "two codings": post(CHUNKS + b", identity", chunked([SECOND])),
    "a folded coding": post(LENGTH + b"\r\nTransfer-Encoding:\r\n chunked"),
    "an underscore": post(LENGTH + b"\r\nTransfer_Encoding: chunked"),
    "a length with an underscore": post(CHUNKS + b"\r\nContent_Length: 4", chunked([SECOND])),
    "a bare CR": post(LENGTH + b"\r\nA: b\r" + CHUNKS),
    "chunks in HTTP/1.0": post(CHUNKS, chunked([SECOND])).replace(b"1.1", b"1.0", 1),
    "a wrong chunk size": post(CHUNKS, b"1\r\nxx\r\n" + SECOND),
    "a line end in a chunk's extension": post(CHUNKS, b"2;\nxx\r\n" + chunked([SECOND])),
    "in a trailer": post(CHUNKS, b"0\r\nA: b\r\n" + SECOND),
    "the body of a GET": request(headers=LENGTH + b"\r\n", body=SECOND),
    "an upgrade that is declined": request(headers=UPGRADE, body=SECOND),
    "an upgrade to HTTP/2": request(headers=UPGRADE.replace(b"websocket", b"h2c"), body=SECOND),
    "HTTP/2's preface": b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + SECOND,
    "a whole URL": request(b"GET https://b.test/v1"),
    "a tunnel": request(b"CONNECT a.test:443", body=SECOND),
    "two hosts": request(headers=b"Host: b.test\r\n"),
    "another method in a header": post(b"X-HTTP-Method-Override: DELETE", b""),
    "another path in a header": request(headers=b"X-Original-URL: /admin\r\n"),
}


@pytest.mark.parametrize("name", SMUGGLED)
def test_a_second_request_never_reaches_the_server(name):
    talk = asked(SMUGGLED[name])
    talk.from_server(OK)
    assert b"DELETE" not in talk.for_server and b"h2c" not in talk.for_server
    assert talk.ended and b"HTTP/1.1 403" in talk.for_client and len(talk.incidents) == 1


def test_pipelined_requests_that_are_allowed_go_one_at_a_time():
    talk = asked(request() * 3)
    for count in (1, 2, 3):
        assert talk.for_server.count(b"GET /v1") == count
        talk.from_server(OK)
    assert talk.for_client == OK * 3 and not talk.ended


def test_connection_cannot_take_away_a_bodys_length():
    assert LENGTH in asked(post(LENGTH + b"\r\nConnection: content-length")).for_server


def test_the_limits_on_a_head_and_on_requests_that_wait():
    assert asked(request(headers=b"A: %b\r\n" % (b"x" * 65_000))).for_server
    for head in (request(headers=b"A: %b\r\n" % (b"x" * 65_536)), b"GET /" + b"x" * 65_536):
        assert asked(head).for_client.startswith(b"HTTP/1.1 431")
    with pytest.raises(ConnectionError, match="too far ahead"):
        asked(request() + b"x" * 65_537)
    (talk := asked(request())).from_server(b"HTTP/1.1 200 OK\r\nA: " + b"x" * 65_536)
    assert talk.for_client.startswith(b"HTTP/1.1 502")


@given(st.lists(st.integers(0, 999), max_size=12))
def test_a_key_is_swapped_and_masked_wherever_the_chunks_end(cuts):
    text = b"a %b%b seis made %b"
    sent, echoed = text % ((STAND_IN,) * 3), text % ((REAL,) * 3)
    talk = conversation()
    for part in pieces(post(CHUNKS, chunked(pieces(sent, cuts))), cuts):
        talk.from_client(part)
    head = b"HTTP/1.1 200 %b\r\nA: %b\r\n%b\r\n\r\n" % (REAL, REAL, CHUNKS)
    for part in pieces(head + chunked(pieces(echoed, cuts)), cuts):
        talk.from_server(part)
    assert (unchunked(talk.for_server), unchunked(talk.for_client)) == (echoed, sent)
    assert REAL not in talk.for_client


@pytest.mark.parametrize(
    "echo",
    [
        *(base64.b64encode(before + REAL) for before in (b"", b":", b"u:")),
        quote(REAL, safe="").encode(),
        json.dumps(REAL.decode()).replace("/", "\\/").encode(),
    ],
)
def test_a_key_is_masked_in_the_usual_encodings(echo):
    talk = asked(request())
    talk.from_server(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(echo), echo))
    body = talk.for_client.partition(b"\r\n\r\n")[2]
    assert len(body) == len(echo) and echo[12:20] not in body


@pytest.mark.parametrize(
    "answer",
    [
        b"HTTP/1.1 103 Early\r\nLink: %b\r\n\r\n" % REAL + OK,
        b"HTTP/1.1 200 OK\r\n%b\r\n\r\n0\r\nA: %b\r\n\r\n" % (CHUNKS, REAL),
        b"%b is not HTTP\r\n\r\n" % REAL,
        OK + REAL,
        b"HTTP/1.1 101 Go\r\n%b\r\n%b" % (UPGRADE, REAL),
    ],
    ids=["interim", "trailer", "malformed", "surplus", "unasked-switch"],
)
def test_no_other_part_of_an_answer_shows_the_key(answer):
    talk = asked(request())
    talk.from_server(answer)
    assert talk.for_client.startswith(b"HTTP/1.1") and REAL not in talk.for_client


def test_an_answer_that_is_cut_short_does_not_pass_for_whole():
    talk = asked(request())
    talk.from_server(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
    with pytest.raises(ConnectionError):
        talk.from_server(b"")


@pytest.mark.parametrize(
    ("key", "more"), [(KEY._replace(is_models=True), b""), (KEY, b"\r\nContent-Encoding: gzip")]
)
def test_a_models_key_and_a_compressed_body_are_swapped_only_in_headers(key, more):
    headers = b"Key: %b\r\nContent-Length: %d%b" % (STAND_IN, len(STAND_IN), more)
    sent = asked(post(headers, STAND_IN), key).for_server
    assert b"Key: " + REAL in sent and sent.endswith(STAND_IN)


@given(st.lists(st.integers(0, 999), max_size=8))
def test_a_key_is_masked_across_a_websockets_fragments(cuts):
    parts = pieces(b"%b and %b made" % (REAL, REAL), cuts)
    ping = bytes([0x89, len(REAL)])
    frames = [
        bytes([(at == 0) | 0x80 * (at == len(parts) - 1), len(part)]) + part + ping + REAL
        for at, part in enumerate(parts)
    ]
    talk = asked(request(headers=UPGRADE))
    for part in pieces(b"HTTP/1.1 101 Go\r\n%b\r\n%b" % (UPGRADE, b"".join(frames)), cuts):
        talk.from_server(part)
    left = bytes(talk.for_client).partition(b"\r\n\r\n")[2].replace(ping + STAND_IN, b"")
    message, firsts = b"", []
    while left:
        firsts.append(left[0])
        message, left = message + left[2 : 2 + left[1]], left[2 + left[1] :]
    assert message == b"%b and %b made" % (STAND_IN, STAND_IN)
    assert firsts in ([0x81], [0x01, *[0] * (len(firsts) - 2), 0x80])


@pytest.mark.parametrize("first", [0xC1, 0x83, 0x8C, 0x09])
def test_a_compressed_or_unknown_frame_ends_the_websocket(first):
    talk = asked(request(headers=UPGRADE))
    talk.from_server(b"HTTP/1.1 101 Go\r\n%b\r\n\x81\1x" % UPGRADE)
    with pytest.raises(ConnectionError, match="compressed or malformed"):
        talk.from_server(b"%c\1x" % first)

"""A conversation with an opened host. Beyond not crashing, it must keep the key and the rules."""

import h11

from seisin_linux.policy.rules.model import KeyHost, RequestRule
from seisin_linux.sandbox.inject.checks import Checks
from seisin_linux.sandbox.inject.conversation import Conversation
from seisin_linux.sandbox.inject.stand_ins import InjectedKey
from tools.fuzz.engine import Target
from tools.fuzz.messages import THEN_THE_SERVER

OURS, THEIRS = (
    InjectedKey(host, b"key-for-%b" % name, b"stand-in%b" % name, (KeyHost("", host, 0, 1),), False)
    for host, name in (("a.test", b"AAAA"), ("b.test", b"BBBB"))
)
_RULES = [RequestRule(("GET", "POST", "HEAD"), "a.test", 0, "/v1", "", 1)]
_OK = b"HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n" + OURS.value
# Inputs say KEY where a server echoes it, so that only the server can be its source.
_ECHO = b"KEY"


def _play(talk, data):
    """The client and the server take turns, in pieces whose size the input's length decides."""
    size = max(len(data) % 61 + 1, len(data) // 200)
    turns = data.split(THEN_THE_SERVER)[:50]
    for at, turn in enumerate(turns if turns[1:] else [*turns, _OK]):
        turn = turn.replace(_ECHO, OURS.value) if at % 2 else turn
        for start in range(0, len(turn), size):
            (talk.from_server if at % 2 else talk.from_client)(turn[start : start + size])
    talk.from_server(b"")


def _requests_in(sent):
    """As a server reads them, up to a switch of protocols."""
    server = h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 20)
    server.receive_data(sent)
    while isinstance(event := server.next_event(), h11.Event):
        if isinstance(event, h11.Request):
            yield event
            if b"upgrade" in dict(event.headers):
                return
        elif isinstance(event, h11.EndOfMessage):
            server.send(h11.Response(status_code=204, headers=[]))
            server.send(h11.EndOfMessage())
            server.start_next_cycle()


def _content(sent):
    """Without a WebSocket's frame headers: a server that sends a key's first byte as a frame's
    length has encoded the key, and no message holds it."""
    before, switched, rest = sent.partition(b"HTTP/1.1 101 ")
    head, _, frames = rest.partition(b"\r\n\r\n")
    parts = [before, switched, head]
    while frames[1:]:
        start = 2 + {126: 2, 127: 8}.get(frames[1], 0)
        end = start + int.from_bytes(frames[2:start] or frames[1:2])
        parts.append(frames[start:end])
        frames = frames[end:]
    return b"".join(parts)


def _feed(data):
    incidents = []
    talk = Conversation(
        Checks("a.test", 443, [OURS, THEIRS], _RULES, incidents.append, verified=True)
    )
    try:
        _play(talk, data)
        refusal = incidents[0].reason if incidents else None
    except ConnectionError as error:
        refusal = str(error)
    assert OURS.value not in _content(bytes(talk.for_client)) or OURS.value in data
    assert THEIRS.value not in talk.for_server or THEIRS.value in data
    for request in _requests_in(bytes(talk.for_server)) if talk.for_server else ():
        segments = request.target.partition(b"?")[0].lower().replace(b"%2e", b".").split(b"/")
        assert request.method.decode() in _RULES[0].methods and segments[:2] == [b"", b"v1"]
        assert b".." not in segments and dict(request.headers)[b"host"] == b"a.test"
    return refusal if refusal or talk.for_server else "no request"


def _turns(*parts):
    return THEN_THE_SERVER.join(parts)


_GET = b"GET /v1/a?b HTTP/1.1\r\nHost: a.test\r\nKey: %b\r\n" % OURS.stand_in
_CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
_UPGRADE = b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
INJECTED = Target(
    lambda folder: _feed,
    [
        _GET + b"Authorization: Basic bWU6c3RhbmQtaW5BQUFB\r\n\r\n",
        _turns(_GET + b"\r\n" + _GET + b"\r\n", _OK[:-12] + _ECHO, b"", b"HTTP/1.0 200 KEY\n\nKEY"),
        b"POST /v1 HTTP/1.0\r\nContent-Length: 12\r\n\r\n" + OURS.stand_in,
        _turns(
            b"POST /v1/%41 HTTP/1.1\r\nHost: a.test\r\nExpect: 100-continue\r\n" + _CHUNKED,
            b"HTTP/1.1 100 Continue\r\n\r\n",
            b"c;x\r\n%b\r\n0\r\nA: b\r\n\r\n" % THEIRS.stand_in,
            b"HTTP/1.1 200 OK\r\nA: KEY\r\n" + _CHUNKED + b"c\r\nKEY\r\n0\r\nA: KEY\r\n\r\n",
        ),
        _turns(
            _GET + _UPGRADE,
            b"HTTP/1.1 101 Go\r\n" + _UPGRADE + b"\x01\x0cKEY\x89\x0cKEY\x80\x7e\0\x0cKEY",
            b"\x88\x80abcd",
        ),
    ],
    [
        *(_ECHO, THEN_THE_SERVER, OURS.stand_in, THEIRS.stand_in, _CHUNKED, _UPGRADE, _GET),
        *b"HEAD DELETE CONNECT /.. %2e %25 %c0%ae ; \\ close gzip Content-Encoding".split(),
    ],
)

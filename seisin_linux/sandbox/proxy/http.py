"""HTTP as a proxy speaks it (RFC 9110 and 9112).

A connection carries one request, so none goes unchecked. Each message is parsed and then written
anew: the server reads what the proxy read, and the client gets a framing that its version knows.
"""

import re
from collections.abc import Iterable
from http import HTTPStatus

import h11

from ...policy.rules.network.hosts import join_target, split_target
from .failures import Failure, malformed
from .handshake import MAX_HEAD

Header = tuple[bytes, bytes]

_URL = re.compile(r"(?i:http|ws)://(?:[^/?#@]*@)?([^/?#@]+)([^#]*)")
_HOP_BY_HOP = frozenset(
    {b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te", b"upgrade"}
)
# If `Connection` could remove these, the two sides would disagree about where a body ends.
FRAMING = frozenset({b"content-length", b"transfer-encoding"})


class Exchange:
    """One request and its response. After a 101 response, bytes pass unread in both directions."""

    def __init__(self, head: bytes):
        self._client = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD)
        self._server = h11.Connection(h11.CLIENT, max_incomplete_event_size=MAX_HEAD)
        self._client.receive_data(head)
        try:
            request = self._client.next_event()
        except h11.RemoteProtocolError:
            request = h11.NEED_DATA
        if not isinstance(request, h11.Request):
            raise malformed("this is not an HTTP/1 request")
        if {name for name, _ in request.headers} >= FRAMING:
            raise malformed("the request has both Content-Length and Transfer-Encoding")
        self._request = request
        self._is_old = request.http_version < b"1.1"
        if self._is_old and tokens(request.headers, b"transfer-encoding"):
            raise malformed("an HTTP/1.0 request cannot have Transfer-Encoding")
        upgrades = not self._is_old and b"upgrade" in tokens(request.headers, b"connection")
        self._protocols = _values(request.headers, b"upgrade") if upgrades else []
        self._sent_all = self._answered = self._switched = False
        self._early = b""  # what the client sent in the new protocol, before the server agreed
        self.is_tunnel = request.method == b"CONNECT"
        self.is_websocket = upgrades and b"websocket" in tokens(request.headers, b"upgrade")
        self.host, self.port, self._path = _destination(request.target.decode(), self.is_tunnel)

    def as_sent(self) -> h11.Request:
        """The request that its server will read."""
        headers = [(b"Host", join_target(self.host, self.port).encode())]
        headers += (header for header in self._request.headers if header[0] != b"host")
        return h11.Request(method=self._request.method, target=self._path, headers=headers)

    def upgrade_only_to_websocket(self) -> None:
        """Another protocol, such as h2c, would carry requests that nobody checks."""
        self._protocols = [b"websocket"] if self.is_websocket else []

    def head(self, *, for_proxy: bool, authorization: bytes | None) -> bytes:
        """The request's head, for its server or for an upstream proxy."""
        if for_proxy:  # that proxy could take an upgrade for itself, and then serve any host
            self._protocols = []
        # Host comes from the URL that was admitted, whatever the client's header said.
        authority = join_target(self.host, self.port).removesuffix(":80")
        dropped = (b"host", b"expect") if self._is_old else (b"host",)
        headers = [(b"Host", authority.encode()), *connection_headers(self._protocols)]
        headers += (h for h in end_to_end(self._request) if h[0].lower() not in dropped)
        if authorization:
            headers.append((b"Proxy-Authorization", authorization))
        target = f"http://{authority}{self._path}" if for_proxy else self._path
        request = h11.Request(method=self._request.method, target=target, headers=headers)
        return self._server.send(request) or b""

    def body(self, chunk: bytes) -> bytes:
        """The part of `chunk` that belongs to this request. A further request goes nowhere."""
        if self._switched:
            return chunk
        if self._sent_all:
            self._early += chunk if self._protocols else b""
            if len(self._early) > MAX_HEAD:
                raise ConnectionError("the client did not wait for the upgrade")
            return b""
        if chunk:  # to the parser, an empty one is the end of the stream
            self._client.receive_data(chunk)
        parts = []
        try:
            while isinstance(event := self._client.next_event(), h11.Data | h11.EndOfMessage):
                parts.append(self._server.send(event) or b"")
                if isinstance(event, h11.EndOfMessage):
                    self._sent_all, self._early = True, self._client.trailing_data[0]
                    break
        except h11.ProtocolError:
            raise ConnectionError("the request's body is malformed") from None
        return b"".join(parts)

    def take_early(self) -> bytes:
        """What has waited for the switch of protocols, once the server has made it."""
        if not self._switched:
            return b""
        early, self._early = self._early, b""
        return early

    def response(self, chunk: bytes) -> bytes:
        """What the client gets for `chunk` from the server. An empty one is the stream's end."""
        if self._switched:
            return chunk
        if self._answered:
            return b""
        self._server.receive_data(chunk)
        parts = []
        try:
            while not (self._answered or self._switched):
                event = self._server.next_event()
                if not isinstance(event, h11.Event):
                    break
                parts.append(self._passed_on(event))
        except h11.ProtocolError:
            if self._client.our_state is not h11.SEND_RESPONSE:
                raise ConnectionError("the response is malformed, or was cut short") from None
            self._answered = True
            summary = f"{join_target(self.host, self.port)} gave no valid HTTP response"
            parts.append(Failure(HTTPStatus.BAD_GATEWAY, summary).reply())
        return b"".join(parts)

    def _passed_on(self, event: h11.Event) -> bytes:
        rest = b""
        if isinstance(event, h11.InformationalResponse):
            if self._is_old:
                return b""
            headers = end_to_end(event)
            if event.status_code == HTTPStatus.SWITCHING_PROTOCOLS:
                if not self._sent_all:
                    raise h11.RemoteProtocolError("it switched before the request had ended")
                headers += connection_headers(_values(event.headers, b"upgrade"))
                self._switched, rest = True, self._server.trailing_data[0]
            status, reason = event.status_code, event.reason
            event = h11.InformationalResponse(status_code=status, reason=reason, headers=headers)
        elif isinstance(event, h11.Response):
            headers = [*end_to_end(event), *connection_headers([])]
            if tokens(event.headers, b"transfer-encoding"):  # it overrides a stated length
                headers = [h for h in headers if h[0].lower() != b"content-length"]
            status, reason = event.status_code, event.reason
            event = h11.Response(status_code=status, reason=reason, headers=headers)
        elif isinstance(event, h11.EndOfMessage):
            self._answered = True
            event = h11.EndOfMessage() if self._is_old else event  # HTTP/1.0 has no trailers
        return (self._client.send(event) or b"") + rest


def _values(headers: Iterable[Header], name: bytes) -> list[bytes]:
    return [value for each, value in headers if each == name]


def tokens(headers: Iterable[Header], name: bytes) -> set[bytes]:
    return {word.strip().lower() for text in _values(headers, name) for word in text.split(b",")}


def end_to_end(message: h11.Request | h11.Response | h11.InformationalResponse) -> list[Header]:
    own = (_HOP_BY_HOP | tokens(message.headers, b"connection")) - FRAMING
    return [(name, value) for name, value in message.headers.raw_items() if name.lower() not in own]


def connection_headers(protocols: list[bytes]) -> list[Header]:
    """Headers that say what becomes of this connection: it is upgraded, or it ends."""
    if protocols:
        return [(b"Connection", b"Upgrade"), *((b"Upgrade", each) for each in protocols)]
    return [(b"Connection", b"close")]


def _destination(target: str, is_tunnel: bool) -> tuple[str, int, str]:
    if is_tunnel:
        if place := split_target(target):
            return *place, ""
        raise malformed("CONNECT takes host:port")
    url = _URL.match(target)
    if url and (place := split_target(url[1].removesuffix(":"), 80)):
        return *place, url[2] if url[2].startswith("/") else f"/{url[2]}"
    if target.lower().startswith(("https://", "wss://")):
        summary = f"an {target.partition(':')[0].lower()}:// URL came without CONNECT"
        fix = "Make the client tunnel with CONNECT."
        raise Failure(HTTPStatus.NOT_IMPLEMENTED, summary, fix)
    raise malformed("a proxy takes a whole http:// URL, or CONNECT")

"""HTTP as a proxy speaks it. A connection carries one request, so none goes unchecked."""

import re
from http import HTTPStatus

import h11

from ...policy.rules.hosts import join_target, split_target
from .failures import Failure, malformed
from .handshake import END_OF_HEAD, MAX_HEAD

_URL = re.compile(r"(?i:http)://(?:[^/?#@]*@)?([^/?#@]+)([^#]*)")
_HOP_BY_HOP = frozenset(
    {b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"upgrade"}
)


class Request:
    """A client's request, parsed and then written anew: the server reads what we read."""

    def __init__(self, head: bytes):
        self._parser = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD)
        self._writer = h11.Connection(h11.CLIENT)
        self._complete = False
        self._parser.receive_data(head)
        try:
            parsed = self._parser.next_event()
        except h11.RemoteProtocolError:
            parsed = h11.NEED_DATA
        if not isinstance(parsed, h11.Request):
            raise malformed("this is not an HTTP/1 request")
        if {b"content-length", b"transfer-encoding"} <= {name for name, _ in parsed.headers}:
            raise malformed("the request has both Content-Length and Transfer-Encoding")
        self._parsed = parsed
        self.is_tunnel = parsed.method == b"CONNECT"
        self.host, self.port, self._path = _destination(parsed.target.decode(), self.is_tunnel)

    def head(self, *, for_proxy: bool, authorization: bytes | None) -> bytes:
        # Host comes from the URL that was admitted, whatever the client's header said.
        authority = join_target(self.host, self.port).removesuffix(":80")
        headers = [(b"Host", authority.encode()), (b"Connection", b"close")]
        for name, value in self._parsed.headers.raw_items():
            if name.lower() not in _HOP_BY_HOP and name.lower() != b"host":
                headers.append((name, value))
        if authorization:
            headers.append((b"Proxy-Authorization", authorization))
        target = f"http://{authority}{self._path}" if for_proxy else self._path
        request = h11.Request(method=self._parsed.method, target=target, headers=headers)
        return self._writer.send(request) or b""

    def body(self, chunk: bytes) -> bytes:
        """The part of `chunk` that belongs to this request. What follows it goes nowhere."""
        if self._complete:
            return b""
        self._parser.receive_data(chunk)
        parts = []
        try:
            while not self._complete:
                event = self._parser.next_event()
                if not isinstance(event, h11.Data | h11.EndOfMessage):
                    break
                self._complete = isinstance(event, h11.EndOfMessage)
                parts.append(self._writer.send(event) or b"")
        except h11.ProtocolError:
            raise ConnectionError("the request's body is malformed") from None
        return b"".join(parts)


def _destination(target: str, is_tunnel: bool) -> tuple[str, int, str]:
    if is_tunnel:
        if place := split_target(target):
            return *place, ""
        raise malformed("CONNECT takes host:port")
    url = _URL.match(target)
    if url and (place := split_target(url[1].removesuffix(":"), 80)):
        return *place, url[2] if url[2].startswith("/") else f"/{url[2]}"
    if target.lower().startswith("https://"):
        fix = "This proxy does not open TLS. Make the client tunnel with CONNECT."
        raise Failure(HTTPStatus.NOT_IMPLEMENTED, "an https:// URL came without CONNECT", fix)
    raise malformed("a proxy takes a whole http:// URL, or CONNECT")


class Response:
    """Passes a response on, telling the client that the connection ends with it."""

    def __init__(self) -> None:
        self._head: bytes | None = b""

    def __call__(self, chunk: bytes) -> bytes:
        if self._head is None:
            return chunk
        data, passed = self._head + chunk, b""
        while end := END_OF_HEAD.search(data):
            head, data = data[: end.end()], data[end.end() :]
            if not head.partition(b" ")[2].startswith(b"1"):
                self._head = None
                return passed + _closing(head) + data
            passed += head  # 100 Continue and its kin come before the real head
        if len(data) > MAX_HEAD:
            raise ConnectionError("the response's headers are too large")
        self._head = data
        return passed


def _closing(head: bytes) -> bytes:
    lines = [x for x in head.splitlines() if x and x.partition(b":")[0].lower() not in _HOP_BY_HOP]
    return b"\r\n".join([*lines, b"Connection: close", b"", b""])

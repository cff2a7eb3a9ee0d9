"""HTTP/1.1 between a run and one host, as bytes in and bytes out.

Each message is parsed and written anew, so the server reads just the requests that were checked.
"""

import base64
from collections.abc import Callable
from http import HTTPStatus

import h11

from ..proxy.failures import Failure
from ..proxy.handshake import MAX_HEAD
from ..proxy.http import Header, connection_headers, end_to_end, tokens
from .checks import Checks
from .frames import Frames
from .stand_ins import Swap, basic_login, masks

_WEBSOCKET = b"websocket"
_WITHOUT_BODY = (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)
# A key cannot be masked in what is compressed.
_COMPRESSING = (b"accept-encoding", b"sec-websocket-extensions")


class Conversation:
    """Its methods raise ConnectionError where a message that has begun cannot be completed."""

    def __init__(self, checks: Checks):
        self.for_client, self.for_server = bytearray(), bytearray()
        self.ended = False  # nothing more is read, and the client gets what is left for it
        self._checks = checks
        self._client = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD)
        self._server = h11.Connection(h11.CLIENT, max_incomplete_event_size=MAX_HEAD)
        self._in_headers = Swap((key.stand_in, key.value) for key in checks.keys)
        self._in_body = Swap(())
        self._mask = Swap(masks(checks.keys))
        self._frames: Callable[[bytes], bytes] | None = None  # once it is a WebSocket
        self._is_head = False

    def from_client(self, chunk: bytes) -> None:
        if self._frames:
            self.for_server += chunk
        elif chunk and not self.ended:
            self._client.receive_data(chunk)
            self._read_requests()

    def from_server(self, chunk: bytes) -> None:
        """An empty chunk is the stream's end."""
        is_awaited = self._client.our_state in (h11.SEND_RESPONSE, h11.SEND_BODY)
        has_begun = self._client.our_state is h11.SEND_BODY
        if self._frames and chunk:
            self.for_client += self._frames(chunk)
        elif self.ended or not is_awaited or not (chunk or has_begun):
            self.ended = True  # a client tries again if a kept connection closes under it
        else:
            self._server.receive_data(chunk)
            self._read_response()
            self._read_requests()

    def _read_requests(self) -> None:
        try:
            while not (self.ended or self._frames):
                if self._client.our_state is self._client.their_state is h11.DONE:
                    self._next_request()
                    continue
                event = self._client.next_event()
                if event is h11.PAUSED and len(self._client.trailing_data[0]) > MAX_HEAD:
                    raise ConnectionError("the client sends too far ahead of the answers")
                if not isinstance(event, h11.Event):
                    return
                self._pass_request(event)
        except h11.ProtocolError as error:
            is_large = error.error_status_hint == HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
            self._fail(
                _too_large() if is_large else self._checks.denial("ambiguous", "it is malformed")
            )
        except Failure as failure:
            self._fail(failure)

    def _next_request(self) -> None:
        if self._server.their_state is not h11.DONE or self._server.trailing_data[0]:
            self.ended = True  # the server closes, or has sent more than its answer
            return
        self._client.start_next_cycle()
        self._server.start_next_cycle()
        self._checks.next_request()

    def _pass_request(self, event: h11.Event) -> None:
        if isinstance(event, h11.Request):
            if len(event.target) + sum(len(n) + len(v) + 4 for n, v in event.headers) > MAX_HEAD:
                raise _too_large()
            self._checks.admit(event)
            self._to_server(self._request(event))
        elif isinstance(event, h11.Data):
            self._checks.watch(bytes(event.data))
            self._to_server(h11.Data(self._in_body.feed(bytes(event.data))))
        else:  # trailers stay behind: they would be headers that nobody checked
            self._to_server(h11.Data(self._in_body.finish()))
            self._to_server(h11.EndOfMessage())

    def _request(self, request: h11.Request) -> h11.Request:
        keys, is_old = self._checks.keys, request.http_version < b"1.1"
        dropped = (b"host", *(_COMPRESSING if keys else ()), *([b"expect"] if is_old else ()))
        headers = [(b"Host", self._checks.authority.encode())]
        headers += (self._with_keys(h) for h in end_to_end(request) if h[0].lower() not in dropped)
        headers += [(b"Accept-Encoding", b"identity")] if keys else []
        if _WEBSOCKET in tokens(request.headers, b"upgrade") and not is_old:
            headers += connection_headers([_WEBSOCKET])
        is_plain = not _is_compressed(request)
        self._in_body = Swap((k.stand_in, k.value) for k in keys if is_plain and not k.is_models)
        self._is_head = request.method == b"HEAD"
        return h11.Request(method=request.method, target=request.target, headers=headers)

    def _with_keys(self, header: Header) -> Header:
        name, value = header
        if (login := basic_login(value)) and (real := self._in_headers.whole(login)) != login:
            return name, b"Basic " + base64.b64encode(real)
        return name, self._in_headers.whole(value)

    def _read_response(self) -> None:
        try:
            while self._client.our_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
                event = self._server.next_event()
                if not isinstance(event, h11.Event):
                    return
                self._pass_response(event)
        except h11.ProtocolError:  # its text may quote the server, and so a key
            self._fail(self._bad_gateway("gave no valid HTTP response"))
        except Failure as failure:
            self._fail(failure)
        self.ended |= self._client.our_state is h11.MUST_CLOSE

    def _pass_response(self, event: h11.Event) -> None:
        if isinstance(event, h11.InformationalResponse):
            self._pass_interim(event)
        elif isinstance(event, h11.Response):
            self._head_to_client(self._response(event))
        elif isinstance(event, h11.Data):
            self._to_client(h11.Data(self._mask.feed(bytes(event.data))))
        else:
            self._to_client(h11.Data(self._mask.finish()))
            self._to_client(h11.EndOfMessage())

    def _response(self, response: h11.Response) -> h11.Response:
        status, headers = response.status_code, end_to_end(response)
        has_body = not (self._is_head or status in _WITHOUT_BODY)
        if self._checks.keys and has_body and _is_compressed(response):
            raise self._bad_gateway("compressed its answer, so a key in it could not be masked")
        if tokens(response.headers, b"transfer-encoding"):  # it overrides a stated length
            headers = [header for header in headers if header[0].lower() != b"content-length"]
        if b"close" in tokens(response.headers, b"connection") or response.http_version < b"1.1":
            headers += connection_headers([])
        return h11.Response(status_code=status, reason=response.reason, headers=headers)

    def _pass_interim(self, interim: h11.InformationalResponse) -> None:
        status, reason, headers = interim.status_code, interim.reason, end_to_end(interim)
        switches = status == HTTPStatus.SWITCHING_PROTOCOLS
        if switches:
            is_early = self._client.their_state is h11.SEND_BODY
            if is_early or tokens(interim.headers, b"upgrade") != {_WEBSOCKET}:
                raise self._bad_gateway("switched to a protocol that was not asked for")
            headers += connection_headers([_WEBSOCKET])
        if self._client.their_http_version != b"1.0":
            self._head_to_client(
                h11.InformationalResponse(status_code=status, reason=reason, headers=headers)
            )
        if switches:
            self._frames = Frames(self._mask).feed if self._checks.keys else bytes
            self.for_server += self._client.trailing_data[0]
            self.for_client += self._frames(self._server.trailing_data[0])

    def _to_server(self, event: h11.Event) -> None:
        self.for_server += _written(self._server, event)

    def _to_client(self, event: h11.Event) -> None:
        self.for_client += _written(self._client, event)

    def _head_to_client(self, event: h11.Event) -> None:
        self.for_client += self._mask.whole(_written(self._client, event))

    def _bad_gateway(self, problem: str) -> Failure:
        return Failure(HTTPStatus.BAD_GATEWAY, f"{self._checks.authority} {problem}")

    def _fail(self, failure: Failure) -> None:
        if self._client.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            raise ConnectionError(failure.summary) from None
        self.for_client += failure.reply()
        self.ended = True


def _written(side: h11.Connection, event: h11.Event) -> bytes:
    is_empty = isinstance(event, h11.Data) and not event.data  # as a chunk, it would end the body
    return b"" if is_empty else side.send(event) or b""


def _is_compressed(message: h11.Request | h11.Response) -> bool:
    return bool(tokens(message.headers, b"content-encoding") - {b"identity", b""})


def _too_large() -> Failure:
    status = HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
    return Failure(status, f"the headers pass the limit of {MAX_HEAD:,} bytes")

"""Decide what becomes of a tunnel to a named host, and open its TLS."""

import re
import select
import socket
import ssl
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ...policy.rules.model import RequestRule
from ...policy.rules.network.hosts import canonical_host
from ..proxy.admission import Link
from ..proxy.failures import Failure
from ..proxy.handshake import HandshakeReader
from ..proxy.relay import CHUNK, IDLE_SECONDS
from .authority import Authority
from .channel import Channel, carry
from .checks import Checks, Incident
from .conversation import Conversation
from .roots import Roots
from .stand_ins import InjectedKey

_TLS_HANDSHAKE = b"\x16"
_REQUEST_LINE = re.compile(rb"[A-Z-]+ /")


class Injection(NamedTuple):
    """What is settled at launch."""

    keys: Sequence[InjectedKey]
    rules: Sequence[RequestRule]
    authority: Authority
    roots: Roots


class Interceptor:
    def __init__(self, injection: Injection, report: Callable[[Incident], None]):
        self._injection, self._report = injection, report
        self._asked_for: WeakKeyDictionary[object, str | None] = WeakKeyDictionary()
        injection.authority.context.sni_callback = self._note_name

    def _note_name(self, tls: object, name: str | None, _: object) -> None:
        self._asked_for[tls] = name

    def checks(self, host: str, port: int, *, verified: bool = False) -> Checks:
        keys, rules = self._injection.keys, self._injection.rules
        return Checks(host, port, keys, rules, self._report, verified=verified)

    def opens(self, host: str, port: int) -> bool:
        checks = self.checks(host, port, verified=True)
        return bool(checks.keys or checks.rules)

    def serve(self, reader: HandshakeReader, link: Link, host: str, port: int) -> bytes | None:
        """Returns the client's last bytes; or None for another protocol, which may be tunnelled."""
        server_spoke = link.early or (not reader.buffer and _server_speaks(reader, link.peer))
        is_tls = reader.buffer.startswith(_TLS_HANDSHAKE)
        checks = self.checks(host, port, verified=is_tls)
        if server_spoke or not (is_tls or _REQUEST_LINE.match(reader.buffer)):
            why = "this role's requests admit only HTTP there"
            return checks.denial("request", why).reply() if checks.rules else None
        client, server = Channel(reader.peer, reader.buffer), Channel(link.peer, b"")
        if is_tls and (failure := self._open(client, server, checks)):
            return client.last_bytes(failure.reply())
        carry(Conversation(checks), client, server)
        return client.last_bytes()

    def _open(self, client: Channel, server: Channel, checks: Checks) -> Failure | None:
        client.shake_hands(self._injection.authority.context, None)
        name = self._asked_for.get(client.tls)
        if name and canonical_host(name) != checks.host:
            failure = checks.denial("ambiguous", "its TLS handshake names another host")
        else:
            try:
                server.shake_hands(self._injection.roots.context, checks.host)
                return None
            except OSError as error:
                failure = _unproven(checks.authority, error)
        while not (client.read() or client.ended):  # some clients take no answer before they ask
            client.receive()
        return failure


def _server_speaks(reader: HandshakeReader, server: socket.socket) -> bool:
    """Waits for either side. If the client is first, its bytes are in the reader's buffer."""
    poller = select.poll()
    for peer in (reader.peer, server):
        poller.register(peer, select.POLLIN)
    ready = dict(poller.poll(IDLE_SECONDS * 1000))
    if reader.peer.fileno() in ready:
        reader.buffer = reader.peer.recv(CHUNK)
        if reader.buffer:
            return False
    elif ready and server.recv(1, socket.MSG_PEEK):
        return True
    raise ConnectionError("the tunnel was never used")


def _unproven(authority: str, error: OSError) -> Failure:
    if not isinstance(error, ssl.SSLCertVerificationError):
        return Failure(HTTPStatus.BAD_GATEWAY, f"no TLS with {authority}: {error}")
    summary = f"the certificate of {authority} is not trusted: {error.verify_message}"
    fix = (
        "Nothing was sent. If a private authority signed it, ask the user to name that in "
        "SSL_CERT_FILE outside the run, in a file that no role can write."
    )
    return Failure(HTTPStatus.BAD_GATEWAY, summary, fix)

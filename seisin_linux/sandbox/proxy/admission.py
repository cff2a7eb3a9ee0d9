"""Ask the verdict on a host and on its addresses, and dial one that it allows."""

import errno
import os
import select
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from typing import TYPE_CHECKING, NamedTuple

from ...base.terms import Reason
from ...policy.rules.network.connections import Endpoint
from ...policy.rules.network.hosts import is_loopback, join_target
from ...policy.rules.verdict import Verdict
from .failures import Failure
from .handshake import HandshakeReader
from .lookup import glance, resolve
from .upstream import Upstream, upstream_for

if TYPE_CHECKING:
    from ..inject.interceptor import Interceptor

CONNECT_SECONDS = 30
_STAGGER_SECONDS = 0.25  # RFC 8305: a dead first address must not hold up the next
ASK = "Do not look for another route. If the task needs it, ask the user to"


class Link(NamedTuple):
    peer: socket.socket
    early: bytes = b""  # what an upstream proxy sent right behind its answer
    proxy: Upstream | None = None  # set when `peer` is a proxy that awaits the request itself


class Admission(NamedTuple):
    judge: Callable[[Endpoint], Verdict]
    environ: Mapping[str, str]  # the supervisor's, which may name an upstream proxy
    denied: Callable[[str, int, Reason], None]  # called before the client is told
    interceptor: "Interceptor | None" = None  # in a run that injects keys or has `requests`

    def open(self, host: str, port: int, *, plain_http: bool = False) -> Link:
        # The name is judged before any look-up, which would carry it to a name server.
        self._admit(host, port)
        upstream = upstream_for(self.environ, host, port, plain_http=plain_http)
        try:
            if upstream is None:
                return Link(_dial(self._guard(host, port, resolve(host)), port))
            if addresses := glance(host):
                self._guard(host, port, addresses, remote=True)
            return _through(upstream, host, port, plain_http)
        except OSError as error:
            late = isinstance(error, TimeoutError)
            status = HTTPStatus.GATEWAY_TIMEOUT if late else HTTPStatus.BAD_GATEWAY
            place = "the upstream proxy" if upstream else join_target(host, port)
            raise Failure(status, f"cannot reach {place}: {error.strerror or error}") from None

    def _admit(self, host: str, port: int) -> None:
        verdict = self.judge(Endpoint(host=host, port=port))
        if not verdict.allowed:
            raise self._denial(host, port, verdict)

    def _guard(
        self, host: str, port: int, addresses: Sequence[str], *, remote: bool = False
    ) -> Sequence[str]:
        """The addresses that may be used. Only these are dialled: there is no second look-up."""
        verdicts = {a: self.judge(Endpoint(host=host, port=port, address=a)) for a in addresses}
        usable = [address for address, verdict in verdicts.items() if verdict.allowed]
        denials = [verdict for verdict in verdicts.values() if not verdict.allowed]
        # An upstream proxy picks the address itself, so there every one must pass.
        if denials and (remote or not usable):
            raise self._denial(host, port, denials[0])
        return usable

    def _denial(self, host: str, port: int, verdict: Verdict) -> Failure:
        self.denied(host, port, verdict.reason)
        advice = [sentence[0].lower() + sentence[1:].rstrip(".") for sentence in verdict.advice]
        if verdict.reason == "address":
            why, fix = advice
        elif is_loopback(host):
            why, fix = f"port {port} is not in this role's local_ports", advice[0]
        else:
            why, fix = "it is not in this role's network list", advice[0]
        summary = f"denied connect {join_target(host, port)}: {why}"
        return Failure(HTTPStatus.FORBIDDEN, summary, f"{ASK} {fix} in seisin.toml.")


def _through(upstream: Upstream, host: str, port: int, plain_http: bool) -> Link:
    peer = _dial(resolve(upstream.host), upstream.port)
    if plain_http and not upstream.is_socks:
        return Link(peer, proxy=upstream)
    try:
        reader = HandshakeReader(peer)
        upstream.open_tunnel(reader, host, port)
    except (OSError, Failure) as error:
        peer.close()
        if isinstance(error, Failure) and error.status != HTTPStatus.BAD_GATEWAY:
            raise ConnectionError("its answer is malformed") from None
        raise
    return Link(peer, reader.buffer)


def _dial(addresses: Sequence[str], port: int) -> socket.socket:
    waiting, code = list(addresses), errno.EHOSTUNREACH
    trying: dict[int, socket.socket] = {}
    poller = select.poll()
    deadline = time.monotonic() + CONNECT_SECONDS
    try:
        while waiting or trying:
            if waiting:
                try:
                    attempt = _begin(waiting.pop(0), port)
                except OSError as error:
                    code = error.errno or code
                    continue
                trying[attempt.fileno()] = attempt
                poller.register(attempt, select.POLLOUT)
            left = deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError("timed out")
            for fd, _ in poller.poll(1000 * (_STAGGER_SECONDS if waiting else left)):
                attempt = trying.pop(fd)
                poller.unregister(fd)
                if not (code := attempt.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)):
                    attempt.settimeout(CONNECT_SECONDS)
                    return attempt
                attempt.close()
        raise OSError(code, os.strerror(code))
    finally:
        for attempt in trying.values():
            attempt.close()


def _begin(address: str, port: int) -> socket.socket:
    attempt = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    attempt.setblocking(False)
    attempt.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    code = attempt.connect_ex((address.encode(), port))
    if code not in (0, errno.EINPROGRESS):
        attempt.close()
        raise OSError(code, os.strerror(code))
    return attempt

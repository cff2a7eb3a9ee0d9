"""Resolve a host's name to its addresses."""

import contextlib
import functools
import socket
import threading
from http import HTTPStatus

from ...policy.rules.network.hosts import canonical_host, is_address, is_loopback
from .failures import Failure

_MAX_ADDRESSES = 16
_GLANCE_SECONDS = 2


def resolve(host: str) -> list[str]:
    """The canonical addresses of a canonical host, best first."""
    if is_address(host):
        return [host]
    if is_loopback(host):
        return ["127.0.0.1", "::1"]
    try:
        found = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    except OSError as error:
        raise Failure(HTTPStatus.BAD_GATEWAY, f"cannot resolve {host}: {error.strerror}") from None
    addresses = (canonical_host(str(entry[4][0]).partition("%")[0]) for entry in found)
    return list(dict.fromkeys(filter(None, addresses)))[:_MAX_ADDRESSES]


@functools.lru_cache(maxsize=1024)
def glance(host: str) -> tuple[str, ...]:
    """Like `resolve`, but empty if no answer comes soon: behind a proxy there may be no DNS."""
    found: list[str] = []

    def look() -> None:
        with contextlib.suppress(Failure):
            found.extend(resolve(host))

    thread = threading.Thread(target=look, daemon=True)
    thread.start()
    thread.join(_GLANCE_SECONDS)
    return tuple(found)

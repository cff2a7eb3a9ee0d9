"""What this machine says about a name or an address."""

import contextlib
import functools
import socket
import struct
import threading
from http import HTTPStatus

from ...policy.rules.hosts import canonical_host, is_address, is_loopback
from .failures import Failure

_MAX_ADDRESSES = 16
_GLANCE_SECONDS = 2
# rtnetlink(7)
_RTM_NEWROUTE, _RTM_GETROUTE, _NLM_F_REQUEST, _RTA_DST, _RTN_LOCAL = 24, 26, 1, 1, 2
_ROUTE_TYPE_OFFSET = 23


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


def is_own(address: str) -> bool:
    """Ask the routing table, which also knows ranges that are local but on no interface.

    The one message is packed here because pyroute2 would double the supervisor's memory.
    """
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    packed = socket.inet_pton(family, address)
    body = struct.pack("=BB10xHH", family, len(packed) * 8, 4 + len(packed), _RTA_DST) + packed
    header = struct.pack("=IHH8x", 16 + len(body), _RTM_GETROUTE, _NLM_F_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(header + body)
        answer = kernel.recv(4096)
    (kind,) = struct.unpack_from("=H", answer, 4)
    return kind == _RTM_NEWROUTE and answer[_ROUTE_TYPE_OFFSET] == _RTN_LOCAL

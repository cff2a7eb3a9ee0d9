"""Ask the routing table about an address, as in rtnetlink(7)."""

import socket
import struct

_RTM_NEWROUTE, _RTM_GETROUTE, _NLM_F_REQUEST, _RTA_DST, _RTN_LOCAL = 24, 26, 1, 1, 2
_ROUTE_TYPE_OFFSET = 23


def is_local(address: str) -> bool:
    """Is it an address of this machine? The table also knows ranges that are on no interface.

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

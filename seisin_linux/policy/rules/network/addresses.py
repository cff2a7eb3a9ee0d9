"""The address guard: where an admitted name may not lead."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from .hosts import canonical_host

LOOPBACK = "a loopback address"
DENY_LISTED = "an address in network.deny_addresses"
OWN = "an address of this machine"

_RANGES = {
    LOOPBACK: ("127.0.0.0/8", "::1", "0.0.0.0", "::"),
    "a reserved address": ("0.0.0.0/8",),
    "a link-local address": ("169.254.0.0/16", "fe80::/10"),
    "a multicast or broadcast address": ("224.0.0.0/4", "255.255.255.255", "ff00::/8"),
    # Most clouds serve credentials on a link-local address. These are the exceptions.
    "a cloud metadata address": (
        "100.100.100.200",
        "168.63.129.16",
        "192.0.0.192",
        "fd00:42::42",
        "fd00:c1::a9fe:a9fe",
        "fd00:ec2::/32",
        "fd20:ce::254",
    ),
}
_GUARDED = [(ip_network(text), kind) for kind, texts in _RANGES.items() for text in texts]
# Mapped, compatible, translated and NAT64 addresses all end in the IPv4 address they stand for.
_ENDS_IN_IPV4 = [
    ip_network(text) for text in ("::ffff:0:0/96", "::/96", "::ffff:0:0:0/96", "64:ff9b::/96")
]


def address_problem(
    address: str, *, hosts: Sequence[str] = (), denied: Sequence[str] = (), own: bool = False
) -> str | None:
    """What kind of guarded address this is, or None if the proxy may use it.

    An address that stands in `hosts` itself was chosen on purpose, and passes. That opens neither
    `denied` nor loopback, where ports are granted one by one.
    """
    forms = _forms(ip_address(address))
    ranges = [ip_network(text, strict=False) for text in denied]
    if any(form in network for network in ranges for form in forms):
        return DENY_LISTED
    kind = next((kind for form in forms for network, kind in _GUARDED if form in network), None)
    listed = {host for host in map(canonical_host, hosts) if host}
    if kind != LOOPBACK and canonical_host(address) in listed:
        return None
    return kind or (OWN if own else None)


def _forms(address: IPv4Address | IPv6Address) -> list[IPv4Address | IPv6Address]:
    """The address, and any IPv4 address that it carries."""
    if isinstance(address, IPv4Address) or int(address) <= 1:
        return [address]
    if any(address in network for network in _ENDS_IN_IPV4):
        return [address, IPv4Address(address.packed[-4:])]
    if address.sixtofour:
        return [address, address.sixtofour]
    return [address, *(address.teredo or ())]

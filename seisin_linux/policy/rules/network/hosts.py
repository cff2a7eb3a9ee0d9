"""Host names and the entries of `network`, such as `*.example.com` or `example.com:22`.

A host can be written in many ways. `canonical_host` picks one, and all matching uses that.
"""

import socket
from collections.abc import Sequence

ANY_PORT = 0
MAX_NAME = 253
_MAX_LABEL = 63
_LABEL_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789-_")
_MAPPED_IPV4 = bytes(10) + b"\xff\xff"


def canonical_host(text: str) -> str | None:
    """The spelling that is matched, resolved and journalled; None if `text` names no host."""
    if len(text) > MAX_NAME + 1:
        return None
    if ":" in text:
        return _ipv6(text[1:-1] if text.startswith("[") and text.endswith("]") else text)
    name = (text.lower() if text.isascii() else _punycode(text)).removesuffix(".")
    labels = name.split(".")
    if len(name) > MAX_NAME or not all(_is_label(label) for label in labels):
        return None
    # The resolver takes 127.1, 0x7f000001 and 2130706433 for addresses, so we must as well.
    try:
        return socket.inet_ntoa(socket.inet_aton(name))
    except OSError:
        return None if labels[-1].isdigit() else name


def _is_label(label: str) -> bool:
    return 0 < len(label) <= _MAX_LABEL and _LABEL_CHARACTERS.issuperset(label)


def _ipv6(text: str) -> str | None:
    try:
        packed = socket.inet_pton(socket.AF_INET6, text)
    except (OSError, ValueError):
        return None
    if packed.startswith(_MAPPED_IPV4):
        return socket.inet_ntoa(packed[len(_MAPPED_IPV4) :])
    return socket.inet_ntop(socket.AF_INET6, packed)


def _punycode(text: str) -> str:
    # Python's own codec is IDNA 2003, which sends "straße" elsewhere than curl and Node do.
    import idna

    try:
        labels = idna.uts46_remap(text, std3_rules=False).split(".")
        return ".".join(x if x.isascii() else idna.alabel(x).decode() for x in labels)
    except ValueError:
        return ""


def is_address(host: str) -> bool:
    """Whether a canonical host is an IP address."""
    return ":" in host or host.rpartition(".")[2].isdigit()


def is_loopback(host: str) -> bool:
    """Whether a canonical host means this machine's loopback, with no look-up."""
    if is_address(host):
        # To connect(2), the unspecified address is loopback, too.
        return host in ("::1", "::", "0.0.0.0") or host.startswith("127.")
    return host == "localhost" or host.endswith(".localhost")


def host_allowed(patterns: Sequence[str], host: str, port: int = ANY_PORT) -> bool:
    """With no port, the question is whether the host is admitted on any."""
    name = canonical_host(host)
    return name is not None and any(
        _admits(pattern, name) and covers_port(listed, port)
        for pattern, listed in map(split_pattern, patterns)
    )


def covers_port(listed: int, port: int) -> bool:
    return listed == port or ANY_PORT in (listed, port)


def split_pattern(text: str) -> tuple[str, int]:
    """An entry's pattern for hosts, and its port. Before a port, IPv6 stands in brackets."""
    pattern, colon, port = text.rpartition(":")
    if colon and _is_port(port) and (":" not in pattern or pattern.startswith("[")):
        return pattern, int(port)
    return text, ANY_PORT


def _is_port(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= 5 and 0 < int(text) < 1 << 16


def _admits(pattern: str, name: str) -> bool:
    if pattern == "*":
        return True
    if not pattern.startswith("*."):
        return canonical_host(pattern) == name
    base = canonical_host(pattern[2:])
    return base is not None and not is_address(name) and name.endswith(f".{base}")


def check_host_pattern(text: str) -> str | None:
    """What is wrong with an entry of `network`, if anything."""
    pattern, port = split_pattern(text)
    base = pattern.removeprefix("*.")
    if "/" in text:
        return "a host has no scheme, path or range"
    if pattern == "*":
        return None
    if base.count(":") == 1:
        return "a port is a number from 1 to 65535"
    if "*" in base:
        return "`*` stands alone, or leads a name as in `*.example.com`"
    host = canonical_host(base)
    if host is None:
        return "this is neither a host name nor an address"
    if base != pattern and is_address(host):
        return "`*.` leads a name, not an address"
    if port != ANY_PORT and is_loopback(host):
        return "a loopback port goes in `local_ports`"
    return None


def split_target(text: str, default_port: int | None = None) -> tuple[str, int] | None:
    """The canonical host and the port of `host[:port]`; None if it is malformed."""
    if host := canonical_host(text):
        return None if default_port is None else (host, default_port)
    name, port = split_pattern(text)
    host = canonical_host(name) if port != ANY_PORT else None
    return (host, port) if host else None


def join_target(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

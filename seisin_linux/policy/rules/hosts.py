"""Host names: their one spelling, and the patterns that admit them."""

import _socket
from collections.abc import Sequence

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
        return _socket.inet_ntoa(_socket.inet_aton(name))
    except OSError:
        return None if labels[-1].isdigit() else name


def _is_label(label: str) -> bool:
    return 0 < len(label) <= _MAX_LABEL and _LABEL_CHARACTERS.issuperset(label)


def _ipv6(text: str) -> str | None:
    try:
        packed = _socket.inet_pton(_socket.AF_INET6, text)
    except (OSError, ValueError):
        return None
    if packed.startswith(_MAPPED_IPV4):
        return _socket.inet_ntoa(packed[len(_MAPPED_IPV4) :])
    return _socket.inet_ntop(_socket.AF_INET6, packed)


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


def host_allowed(patterns: Sequence[str], host: str) -> bool:
    name = canonical_host(host)
    return name is not None and any(_admits(pattern, name) for pattern in patterns)


def _admits(pattern: str, name: str) -> bool:
    if pattern == "*":
        return True
    if not pattern.startswith("*."):
        return canonical_host(pattern) == name
    base = canonical_host(pattern[2:])
    return base is not None and not is_address(name) and name.endswith(f".{base}")


def check_host_pattern(text: str) -> str | None:
    """What is wrong with an entry of `network`, if anything."""
    base = text.removeprefix("*.")
    if text == "*":
        return None
    if "/" in text:
        return "a host has no scheme, path or range"
    if "*" in base:
        return "`*` stands alone, or leads a name as in `*.example.com`"
    host = canonical_host(base)
    if host is None:
        if split_target(base):
            return "a host has no port (loopback ports go in `local_ports`)"
        return "this is neither a host name nor an address"
    if base != text and is_address(host):
        return "`*.` leads a name, not an address"
    return None


def split_target(text: str, default_port: int | None = None) -> tuple[str, int] | None:
    """The canonical host and the port of `host[:port]`; None if it is malformed."""
    if host := canonical_host(text):
        return None if default_port is None else (host, default_port)
    name, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) < 1 << 16):
        return None
    host = canonical_host(name) if ":" not in name or name.startswith("[") else None
    return (host, int(port)) if host else None


def join_target(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

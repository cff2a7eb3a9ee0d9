"""The proxy that the supervisor's own environment names."""

import base64
import re
from collections.abc import Mapping
from http import HTTPStatus
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from ...policy.rules.network.hosts import (
    canonical_host,
    is_address,
    is_loopback,
    join_target,
    split_target,
)
from . import socks
from .failures import Failure
from .handshake import HandshakeReader

_DEFAULT_PORTS = {"http": 80, "socks5": 1080, "socks5h": 1080}


class Upstream(NamedTuple):
    is_socks: bool
    host: str
    port: int
    login: tuple[bytes, bytes] | None

    @property
    def authorization(self) -> bytes | None:
        return b"Basic " + base64.b64encode(b":".join(self.login)) if self.login else None

    def open_tunnel(self, reader: HandshakeReader, host: str, port: int) -> None:
        if self.is_socks:
            socks.ask_upstream(reader, host, port, self.login)
            return
        target = join_target(host, port).encode()
        lines = [b"CONNECT %s HTTP/1.1" % target, b"Host: " + target]
        if self.authorization:
            lines.append(b"Proxy-Authorization: " + self.authorization)
        reader.peer.sendall(b"\r\n".join([*lines, b"", b""]))
        status = re.match(rb"HTTP/1\.\d +(\d\d\d)", reader.head())
        if not status or not status[1].startswith(b"2"):
            answer = status[1].decode() if status else "something other than HTTP"
            raise Failure(HTTPStatus.BAD_GATEWAY, f"the upstream proxy answered {answer}")


def upstream_for(
    environ: Mapping[str, str], host: str, port: int, *, plain_http: bool
) -> Upstream | None:
    # Some clients, such as Node's fetch, tunnel plain HTTP too.
    scheme = "http" if plain_http or port == 80 else "https"
    names = [f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY"]
    name = next((name for name in names if environ.get(name)), None)
    exempt = re.split(r"[\s,]+", environ.get("no_proxy") or environ.get("NO_PROXY", ""))
    if not name or is_loopback(host) or any(_exempts(entry, host, port) for entry in exempt):
        return None
    return _parse(name, environ[name].strip())


def _parse(variable: str, text: str) -> Upstream:
    try:
        url = urlsplit(text if "://" in text else f"http://{text}")
        host, port = canonical_host(url.hostname or ""), url.port or _DEFAULT_PORTS[url.scheme]
    except (KeyError, ValueError):
        host = None
    if host is None or url.scheme not in _DEFAULT_PORTS:
        # Its value stays out of the reply, as it may hold a password.
        summary = f"{variable} outside the run is not an http:// or socks5:// URL"
        raise Failure(HTTPStatus.BAD_GATEWAY, summary, "Ask the user to correct it.")
    login = unquote_to_bytes(url.username or ""), unquote_to_bytes(url.password or "")
    return Upstream(url.scheme != "http", host, port, login if url.username else None)


def _exempts(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    if "/" in entry:
        try:
            return ip_address(host) in ip_network(entry, strict=False)
        except ValueError:
            return False
    place = split_target(entry.lstrip("*."), port)
    if place is None or place[1] != port:
        return False
    return host == place[0] or (not is_address(host) and host.endswith(f".{place[0]}"))

"""The verdict on a connection, for `explain`. A run also checks where a name leads."""

import os
import re

from ...base.errors import Refusal
from ...base.text import printable
from .addresses import DENY_LISTED, address_problem
from .hosts import host_allowed, is_address, is_loopback, split_target
from .model import Entry
from .paths import within
from .verdict import Rules, Verdict

_URL_PORTS = {"http": 80, "https": 443, "ssh": 22}


def judge_connect(rules: Rules, target: str) -> Verdict:
    """`target` is `host[:port]`, a URL, a loopback port, or a unix socket's path or `@name`."""
    if address := socket_of(target):
        for listed, (text, line) in zip(
            rules.context.sockets, rules.role.unix_sockets, strict=False
        ):
            if listed == address or (listed[0] == "/" and within(address, listed)):
                return Verdict(True, "listed", line=line, rule=text)
        return Verdict(False, "unlisted", advice=("Add it to the role's `unix_sockets`.",))
    host, port = _destination(target)
    return _local(rules, port) if is_loopback(host) else _remote(rules, host)


def socket_of(target: str) -> str | None:
    """The real path or the `@name`, if the target is a unix socket."""
    if target.startswith(("/", "./", "../")):
        try:
            return os.path.realpath(target)
        except (ValueError, RecursionError):
            cause = f"`{printable(target[:80])}` is not a path"
            raise Refusal(cause, "give the socket's path as a shell would") from None
    return target if target.startswith("@") else None


def local_port_of(target: str) -> int | None:
    host, port = _destination(target)
    return port if is_loopback(host) else None


def _destination(target: str) -> tuple[str, int]:
    scheme, is_url, rest = target.partition("://")
    text = re.split("[/?#]", rest)[0].rpartition("@")[2] if is_url else target
    if text.isdigit() and len(text) <= 5:
        text = f"localhost:{text}"
    place = split_target(text, _URL_PORTS.get(scheme, 0) if is_url else 0)
    if place is None:
        fix = "write HOST, HOST:PORT, or the path of a socket"
        raise Refusal(f"`{printable(target)}` is not a host", fix)
    if is_loopback(place[0]) and not place[1]:
        raise Refusal("loopback is granted port by port", "name one, as in localhost:8080")
    return place


def _local(rules: Rules, port: int) -> Verdict:
    if port in rules.context.ports:
        line = next((e.line for e in rules.role.local_ports if e.text == str(port)), None)
        return Verdict(True, "listed", line=line, rule=str(port))
    advice = [f"Add {port} to the role's `local_ports`."]
    if rules.role.local_binding:
        advice.append("A run does reach the ports that it listens on itself.")
    return Verdict(False, "unlisted", advice=tuple(advice))


def _remote(rules: Rules, host: str) -> Verdict:
    listed = rules.policy.hosts if rules.role.network is None else rules.role.network
    entries = (*listed, *(Entry(text, 0) for text in rules.context.hosts))
    entry = next((entry for entry in entries if host_allowed([entry.text], host)), None)
    if entry is None:
        return Verdict(False, "unlisted", advice=(f'Add "{host}" to the role\'s `network`.',))
    if is_address(host):
        for text, line in rules.policy.deny_addresses:
            if address_problem(host, denied=[text]) == DENY_LISTED:
                return Verdict(False, "address", line=line, rule=text)
        if problem := address_problem(host, hosts=rules.hosts):
            return Verdict(False, "address", advice=(f"It is {problem}.",))
    return Verdict(True, "listed" if entry.line else "profile", (), entry.line or None, entry.text)

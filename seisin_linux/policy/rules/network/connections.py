"""The verdict on a connection: may this role reach this host, loopback port or Unix socket?

The broker asks `judge_connection` about each connect(2). The proxy asks about each request, and
again about each address that the name resolves to. `explain` asks about what a person typed.
"""

from collections.abc import Callable
from typing import NamedTuple

from ....base.terms import Reason
from ....linux import routes
from ..model import Entry
from ..paths import within
from ..verdict import Rules, Verdict
from .hosts import (
    ANY_PORT,
    covers_port,
    host_allowed,
    is_address,
    is_loopback,
    join_target,
    split_pattern,
)

OWN_SERVER = Verdict(True, "own_server")


class Endpoint(NamedTuple):
    host: str  # canonical
    port: int
    address: str | None = None  # one that the name resolves to, once the proxy has looked it up
    direct: bool = False  # the program dials it itself, and not through the proxy


class UnixSocket(NamedTuple):
    address: str  # a real path, or `@name`


Destination = Endpoint | UnixSocket


class Surroundings(NamedTuple):
    """What a verdict needs to know that no policy says. By default, no run is live."""

    serves_port: Callable[[int], bool] = lambda port: False  # only this run listens there
    serves_socket: Callable[[str], bool] = lambda address: False
    holders: Callable[[Destination], tuple[str, ...]] = lambda destination: ()  # live runs' roles
    is_local: Callable[[str], bool] = routes.is_local


NO_RUNS = Surroundings()


def judge_connection(rules: Rules, to: Destination, around: Surroundings = NO_RUNS) -> Verdict:
    if isinstance(to, UnixSocket):
        verdict = _socket(rules, to.address, around)
    elif is_loopback(to.host):
        verdict = _loopback(rules, to.port, around)
    else:
        return Verdict(False, "direct") if to.direct else _remote(rules, to, around)
    return held_by(verdict, around.holders(to)) if verdict.reason == "unlisted" else verdict


def held_by(verdict: Verdict, holders: tuple[str, ...]) -> Verdict:
    """A port or a socket that the policy does not list belongs to the runs that hold it."""
    is_held = holders and verdict.reason == "unlisted"
    return verdict._replace(reason="owned", owners=holders) if is_held else verdict


def host_entries(rules: Rules) -> tuple[Entry, ...]:
    """The policy's hosts for the role, then those of its profiles, which have no line."""
    listed = rules.policy.hosts if rules.role.network is None else rules.role.network
    return (*listed, *(Entry(text, 0) for text in rules.context.hosts))


def may_serve(rules: Rules) -> bool:
    """May the run listen on loopback at least, and reach its own servers there?"""
    return rules.role.local_binding or any(profile.loopback_servers for profile in rules.profiles)


def _socket(rules: Rules, address: str, around: Surroundings) -> Verdict:
    verdict = _listed_socket(rules, address)
    return OWN_SERVER if not verdict.allowed and around.serves_socket(address) else verdict


def _listed_socket(rules: Rules, address: str) -> Verdict:
    for at, listed in enumerate(rules.context.sockets):
        if listed == address or (listed.startswith("/") and within(address, listed)):
            if address.startswith("/"):
                # Listing a socket opens no private or hidden folder. Under read = "territory"
                # it is enough for a socket that merely lies outside.
                reading = rules.judge("read", address)
                if not reading.allowed and reading.reason != "outside":
                    return reading
            if at >= len(rules.role.unix_sockets):
                return Verdict(True, "profile", rule=listed)
            text, line = rules.role.unix_sockets[at]
            return Verdict(True, "listed", line=line, rule=text)
    return Verdict(False, "unlisted", advice=("Add it to the role's `unix_sockets`.",))


def _loopback(rules: Rules, port: int, around: Surroundings) -> Verdict:
    if port in rules.context.ports:
        line = next((e.line for e in rules.role.local_ports if e.text == str(port)), None)
        return Verdict(True, "listed", line=line, rule=str(port))
    advice = [f"Add {port} to the role's `local_ports`."]
    if may_serve(rules):
        if around.serves_port(port):
            return OWN_SERVER
        advice.append("A run does reach the ports that it listens on itself.")
    return Verdict(False, "unlisted", advice=tuple(advice))


def _remote(rules: Rules, to: Endpoint, around: Surroundings) -> Verdict:
    entries = host_entries(rules)
    entry = next((e for e in entries if host_allowed([e.text], to.host, to.port)), None)
    if entry is None:
        advice = f'Add "{entry_for(rules, to.host, to.port)}" to the role\'s `network`.'
        uses = (use for p in rules.profiles for host, use in p.optional_hosts if host == to.host)
        return Verdict(False, "unlisted", advice=(*uses, advice))
    address = to.host if is_address(to.host) else to.address
    if address and (denial := _guard(rules, to, address, around)):
        return denial

    reason: Reason = "listed" if entry.line else "profile"
    is_unchecked = not address and rules.policy.deny_addresses
    notes = ("A run also checks its addresses against `deny_addresses`.",) if is_unchecked else ()
    return Verdict(True, reason, line=entry.line or None, rule=entry.text, advice=notes)


def entry_for(rules: Rules, host: str, port: int) -> str:
    """What `network` needs for a host. A policy that lists it port by port is kept that way."""
    by_port = [pattern for pattern in rules.hosts if split_pattern(pattern)[1] != ANY_PORT]
    return join_target(host, port) if port != ANY_PORT and host_allowed(by_port, host) else host


def _guard(rules: Rules, to: Endpoint, address: str, around: Surroundings) -> Verdict | None:
    """The denial of an address that an admitted host may not lead to. Its advice says what the
    address is, and then what would open it."""
    from .addresses import DENY_LISTED, LOOPBACK, address_problem  # `ipaddress` is slow to import

    def denial(problem: str, fix: str) -> Verdict:
        what = f"It {'is' if address == to.host else 'resolves to'} {problem}."
        return Verdict(False, "address", advice=(what, fix))

    for text, line in rules.policy.deny_addresses:
        if address_problem(address, denied=[text]) == DENY_LISTED:
            return denial(DENY_LISTED, "Review `deny_addresses`.")._replace(line=line, rule=text)
    parts = map(split_pattern, rules.hosts)
    hosts = [host for host, port in parts if covers_port(port, to.port)]
    problem = address_problem(address, hosts=hosts, own=around.is_local(address))
    if problem == LOOPBACK:
        if is_loopback(address) and _loopback(rules, to.port, around).allowed:
            return None
        return denial(problem, f"Add {to.port} to the role's `local_ports`.")
    if problem:
        return denial(problem, "Add the address itself to the role's `network`.")
    return None

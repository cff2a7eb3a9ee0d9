"""Readers for a role's `inject_hosts` and `requests`."""

import re
from collections.abc import Iterator

from ...base.text import printable
from ..rules.model import Entry, KeyHost, Policy, RequestRule, Role
from ..rules.network.hosts import ANY_PORT, host_allowed, is_loopback, split_target
from .key_fields import mode_of, variable_of
from .table import Table

MAX_ENTRIES = 256

_RULE = re.compile(r"(\*|[A-Za-z-]+(?: *, *[A-Za-z-]+)*) +([^/\s,]+)(/[!-~]*)?")
_RULE_FIX = 'write methods, a host and a path, as in "GET,POST api.example.com/v1"; * is any method'


def read_injection(table: Table, role: Role, policy: Policy) -> Role:
    listed = policy.hosts if role.network is None else role.network
    network = [entry.text for entry in listed]
    hosts = tuple(_key_hosts(table, role, policy, network))
    entries = _limited(table, "requests", table.entries("requests"))
    rules = tuple(_request_rule(table, entry, network) for entry in entries)
    return role._replace(inject_hosts=hosts, requests=rules)


def _key_hosts(table: Table, role: Role, policy: Policy, network: list[str]) -> Iterator[KeyHost]:
    hosts = table.table("inject_hosts")
    injected = {
        variable_of(entry.text): entry
        for entry in role.keys
        if "://" in entry.text and mode_of(entry.text, role, policy) == "inject"
    }
    for name, entry in injected.items():
        if name not in hosts.values:
            fix = f'add {name} = ["api.example.com"] under [{printable(hosts.name())}]'
            raise table.reject("keys", entry, "is injected, but has no hosts", fix)
    count = 0
    for name in hosts.values:
        if name not in injected:
            fix = f'list "{printable(name)}=scheme://ref" in `keys`, and set key_mode = "inject"'
            raise hosts.refuse(name, "names no injected key", fix)
        if not (entries := hosts.entries(name)):
            raise hosts.refuse(name, "is empty", "list the hosts that may get this key")
        for entry in _limited(hosts, name, entries, count):
            host, port = _place(hosts, name, entry, entry.text.strip(), network)
            yield KeyHost(variable=name, host=host, port=port, line=entry.line)
        count += len(entries)


def _limited(
    table: Table, key: str, entries: tuple[Entry, ...], before: int = 0
) -> tuple[Entry, ...]:
    if before + len(entries) > MAX_ENTRIES:
        raise table.refuse(key, f"passes the limit of {MAX_ENTRIES} entries", "list fewer")
    return entries


def _request_rule(table: Table, entry: Entry, network: list[str]) -> RequestRule:
    from ..rules.network.requests import has_dot_segment

    found = _RULE.fullmatch(entry.text.strip())
    if not found or "://" in entry.text:
        raise table.reject("requests", entry, "is not a rule", _RULE_FIX)
    path = (found[3] or "").rstrip("/")
    if set(path) & set("*?#") or has_dot_segment(path):
        problem = "has a wildcard, a query or a dot segment in its path"
        raise table.reject("requests", entry, problem, "write a plain path: it covers all below it")
    host, port = _place(table, "requests", entry, found[2], network)
    methods = tuple(word.strip().upper() for word in found[1].split(","))
    return RequestRule(methods, host, port, path, entry.text, entry.line)


def _place(table: Table, key: str, entry: Entry, text: str, network: list[str]) -> tuple[str, int]:
    place = split_target(text, ANY_PORT)
    if place is None:
        fix = 'write a name such as "api.example.com", with no wildcard and no https://'
        raise table.reject(key, entry, "names no exact host", fix)
    if is_loopback(place[0]):
        problem = "is on loopback, which a run reaches without its proxy"
        raise table.reject(key, entry, problem, "name another machine")
    if not host_allowed(network, *place):
        fix = f'add "{printable(text)}" to the role\'s `network`'
        raise table.reject(key, entry, "is outside the role's network", fix)
    return place

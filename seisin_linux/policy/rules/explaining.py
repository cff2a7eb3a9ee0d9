"""From a question as it is typed to its verdict.

`explain`, the control socket, the MCP server and the Python API all call `explain` here, so they
read a target in the same way and give the same answer.
"""

import os
import re
from typing import NamedTuple

from ...base.errors import Refusal
from ...base.text import printable, quoted
from .answers import real_path
from .marks import MarkKind
from .model import Role
from .network.connections import Destination, Endpoint, Surroundings, UnixSocket, judge_connection
from .network.hosts import ANY_PORT, covers_port, is_loopback, split_target
from .network.requests import judge_request
from .paths import base_of
from .patterns import split
from .verdict import Rules, Verdict

_OUR_SERVER = "seisin"  # the MCP server that every role may use
_URL_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443, "ssh": 22, "git": 9418}


class Answer(NamedTuple):
    target: str  # as it is shown: a path inside the repository starts at its root
    verdict: Verdict


def explain(rules: Rules, action: str, text: str, cwd: str | None, around: Surroundings) -> Answer:
    """A relative path starts at `cwd`, or with None at the current folder."""
    match action:
        case "read":
            return _reading(rules, text, cwd)
        case "write":
            path = real_path(text, cwd)
            return Answer(rules.display(path), rules.judge("write", path))
        case "connect":
            return Answer(text, _connecting(rules, text, cwd, around))
        case "mcp":
            return Answer(text, judge_server(rules.role, text))
    raise Refusal(f"{quoted(action)} is not an action", "use read, write, connect or mcp")


def _connecting(rules: Rules, text: str, cwd: str | None, around: Surroundings) -> Verdict:
    """An HTTP URL stands for a request: a GET, unless a method is written before it."""
    if rules.role.fault:
        raise rules.role.fault
    request = re.fullmatch(r"(?:([A-Z-]+) +)?((?:http|ws)s?://[^/?#]*([^?#]*).*)", text, re.DOTALL)
    to = destination_of(request[2] if request else text, cwd)
    verdict = judge_connection(rules, to, around)
    if not (verdict.allowed and isinstance(to, Endpoint)):
        return verdict
    notes = [
        f"Over HTTPS, the proxy puts {key.variable} in place of its stand-in."
        for key in rules.role.inject_hosts
        if key.host == to.host and covers_port(key.port, to.port)
    ]
    own = [rule for rule in rules.role.requests if rule.host == to.host]
    if own and request:
        verdict = judge_request(own, request[1] or "GET", to.host, to.port, request[3] or "/")
    elif own:
        notes.append(f"Only these requests are admitted: {'; '.join(rule.text for rule in own)}.")
    return verdict._replace(advice=(*verdict.advice, *notes)) if verdict.allowed else verdict


def _reading(rules: Rules, text: str, cwd: str | None) -> Answer:
    """A key may be named as the policy names it, unless another file has that name."""
    path, key = real_path(text, cwd), _key_named(rules, text)
    if key and not os.path.lexists(path):
        path = key
    verdict = rules.judge("read", path)
    if key and key != path and not rules.judge("read", key).allowed:
        note = f"The key of that name is another file, and is denied: {rules.display(key)}"
        verdict = verdict._replace(advice=(*verdict.advice, note))
    return Answer(rules.display(path), verdict)


def _key_named(rules: Rules, name: str) -> str | None:
    """The file of the key that has this entry, variable or file name. It need not exist yet.
    A file that `runtime.hide` hides goes by its path alone, as many share the name `.env`."""
    held = [
        base_of(pattern)
        for pattern, mark in rules.marks
        if mark.kind in (MarkKind.OWN_KEY, MarkKind.KEY_SOURCE)
        and name in (pattern.text.partition("=")[0], *pattern.prefix[-1:])
        and not any(hidden.covers(split(pattern.text)) for hidden in rules.policy.hide)
    ]
    folders = (os.path.expanduser(folder.text) for folder in rules.policy.key_dirs)
    stored = (real_path(os.path.join(folder, name), rules.policy.root) for folder in folders)
    found = (*held, *(path for path in stored if rules.judge("read", path).reason == "key"))
    return next(filter(os.path.isfile, found), held[0] if held else None)


def destination_of(text: str, cwd: str | None = None) -> Destination:
    """`text` is `host[:port]`, a URL, a loopback port, or a Unix socket's path or `@name`."""
    if text.startswith("@"):
        return UnixSocket(text)
    scheme, is_url, rest = text.partition("://")
    if text.startswith(("/", "./", "../", "~/")):
        return UnixSocket(real_path(text, cwd))
    if "/" in text and not is_url and os.path.lexists(path := real_path(text, cwd)):
        return UnixSocket(path)
    authority = re.split("[/?#]", rest)[0].rpartition("@")[2] if is_url else text
    if authority.isdigit() and len(authority) <= 5:
        authority = f"localhost:{authority}"
    found = split_target(authority, _URL_PORTS.get(scheme, ANY_PORT) if is_url else ANY_PORT)
    if found is None:
        fix = "write HOST, HOST:PORT, or the path of a socket"
        raise Refusal(f"`{printable(text)}` is not a host", fix)
    host, port = found
    if is_loopback(host) and port == ANY_PORT:
        raise Refusal("loopback is granted port by port", "name one, as in localhost:8080")
    return Endpoint(host=host, port=port)


def judge_server(role: Role, server: str) -> Verdict:
    """May it use this MCP server? Only the hook enforces that: the kernel sees no tool names."""
    if role.mcp is None or _plain(server) in map(_plain, (_OUR_SERVER, *role.mcp)):
        return Verdict(True, "listed")
    return Verdict(False, "unlisted")


def _plain(name: str) -> str:
    """Agents put `_` for the characters that a tool's name may not hold."""
    return re.sub(r"[^A-Za-z0-9]", "_", name)

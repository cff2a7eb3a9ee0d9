"""Which requests to one host are denied, and which keys the others may carry."""

from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import NamedTuple

import h11

from ...base.terms import Reason
from ...policy.rules.model import RequestRule
from ...policy.rules.network.hosts import join_target, split_target
from ...policy.rules.network.requests import judge_request
from ..proxy.admission import ASK
from ..proxy.failures import Failure
from ..proxy.http import FRAMING
from .stand_ins import MAX_KEY, InjectedKey, basic_login

MAX_SHOWN = 1024  # characters of a method and its path, in an event

# With these, servers let a request name another method, path or host than its first line does.
_REROUTING = frozenset(
    b"x-http-method x-http-method-override x-method-override x-original-url x-rewrite-url "
    b"x-forwarded-host".split()
)
# Some servers do not read the body of these, and take it for the next request.
_BODILESS = (b"GET", b"HEAD", b"OPTIONS", b"TRACE")


class Incident(NamedTuple):
    host: str
    port: int
    reason: Reason
    what: str  # the method and path, if it came so far
    denied: bool = True


class Checks:
    """For one connection. `verified`: the server has to prove that it is `host`."""

    def __init__(
        self,
        host: str,
        port: int,
        keys: Sequence[InjectedKey],
        rules: Sequence[RequestRule],
        report: Callable[[Incident], None],
        *,
        verified: bool,
    ):
        self.host, self.port = host, port
        self.authority = join_target(host, port).removesuffix(":443" if verified else ":80")
        self.keys = [key for key in keys if verified and key.goes_to(host, port)]
        self.rules = [rule for rule in rules if rule.host == host]
        self._strangers = [key for key in keys if key not in self.keys]
        self._report = report
        self._what = ""
        self._watched: list[InjectedKey] = []
        self._tail = b""

    def admit(self, request: h11.Request) -> None:
        """Raises the client's answer if the request is denied."""
        method, path = request.method.decode(), request.target.decode().partition("?")[0]
        self._what = f"{method} {path}"
        if problem := self._ambiguity(request):
            raise self.denial("ambiguous", problem)
        verdict = judge_request(self.rules, method, self.host, self.port, path)
        if verdict.reason == "ambiguous":
            raise self.denial("ambiguous", "its path has a dot segment, or cannot be decoded")
        if not verdict.allowed:
            why, fix = "no rule in this role's requests admits it", "add one in seisin.toml."
            raise self.denial("request", why, f"{ASK} {fix}")
        values = [value for _, value in request.headers]
        head = b"\n".join([request.target, *values, *filter(None, map(basic_login, values))])
        for key in self._strangers:
            if key.stand_in in head:
                self._what += f" with {key.variable}"
                hosts = ", ".join(each.host for each in key.hosts)
                raise self.denial("stand_in", f"that key goes only to {hosts}, over HTTPS")
        # A model is told all that its agent has seen, stand-ins too.
        is_model = any(key.is_models for key in self.keys)
        self._watched, self._tail = [] if is_model else list(self._strangers), b""

    def watch(self, chunk: bytes) -> None:
        """Note a stand-in in the body. It is worth nothing to that host, so it goes on."""
        if self._watched:
            data = self._tail + chunk
            for key in [key for key in self._watched if key.stand_in in data]:
                self._watched.remove(key)
                what = f"{self._what} with {key.variable}"
                self._report(Incident(self.host, self.port, "stand_in", what, denied=False))
            self._tail = data[-MAX_KEY:]

    def denial(self, reason: Reason, why: str, fix: str = "") -> Failure:
        what, self._what = self._what, ""
        self._report(Incident(self.host, self.port, reason, what))
        summary = f"denied {what[:MAX_SHOWN] or 'a request'} to {self.authority}: {why}"
        return Failure(HTTPStatus.FORBIDDEN, summary, fix)

    def next_request(self) -> None:
        self._what = ""

    def _ambiguity(self, request: h11.Request) -> str | None:
        """Why the server could read it otherwise than we do."""
        headers = dict(request.headers)
        spelt = {name.replace(b"_", b"-") for name in headers}  # as CGI reads them
        named = split_target(headers.get(b"host", b"").decode("latin-1"), self.port)
        if b"host" in headers and named != (self.host, self.port):
            return "its Host header names another host"
        if not request.target.startswith(b"/") or request.method == b"CONNECT":
            return "its target is not a path"
        framing = spelt & FRAMING
        is_old = request.http_version < b"1.1" and b"transfer-encoding" in framing
        if framing == FRAMING or framing - set(headers) or is_old:
            return "its length is given in two ways"
        if self.rules and spelt & _REROUTING:
            return "a header overrides its method, path or host"
        has_body = framing and headers.get(b"content-length") != b"0"
        if self.rules and has_body and request.method in _BODILESS:
            return "this method takes no body"
        return None

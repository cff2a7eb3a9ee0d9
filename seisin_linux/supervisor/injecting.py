"""Set up a run that injects keys or has `requests`, and journal what its proxy finds."""

import os
from typing import TYPE_CHECKING

from ..base.terms import Disposition
from ..policy.rules.network.hosts import join_target
from ..policy.rules.network.injection import key_hosts, opened_hosts
from ..policy.rules.verdict import Rules
from ..sandbox.inject.authority import make_authority
from ..sandbox.inject.checks import MAX_SHOWN, Incident
from ..sandbox.inject.interceptor import Injection, Interceptor
from ..sandbox.inject.roots import Roots
from ..sandbox.inject.stand_ins import take_keys
from .proxy_clients.trust import trust

if TYPE_CHECKING:
    from ..control.state import RunState


def prepare(rules: Rules, env: dict[str, str], folder: str) -> tuple[Injection, dict[str, str]]:
    """Also returns the run's environment, with stand-ins for the keys in `env`."""
    hosts = key_hosts(rules, env)
    keys, env = take_keys(rules, hosts, env)
    authority = make_authority(opened_hosts(rules, hosts))
    injection = Injection(keys, rules.role.requests, authority, Roots(rules.policy, os.environ))
    only_models = not (rules.role.inject_hosts or rules.role.requests)
    return injection, env | trust(authority.certificate, env, folder, only_models=only_models)


def interceptor_for(injection: Injection, run: "RunState") -> Interceptor:
    def report(incident: Incident) -> None:
        host, port, reason, what, denied = incident
        event = run.event("proxy", "network", "connect", join_target(host, port), reason=reason)
        verdict: Disposition = "denied" if denied else "observed"
        run.record([event._replace(other=what[:MAX_SHOWN] or None, verdict=verdict)])

    return Interceptor(injection, report)

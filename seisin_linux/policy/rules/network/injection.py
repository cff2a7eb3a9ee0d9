"""Which keys stay outside a run, and the hosts to which the proxy sends them."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from ....base.errors import Refusal
from ....base.text import printable
from ....base.variables import MADE_UP_KEY
from ..model import KeyHost
from ..profiles import agent_profiles
from ..verdict import Rules
from .hosts import is_loopback, split_target


def key_hosts(rules: Rules, env: Mapping[str, str]) -> tuple[KeyHost, ...]:
    """The role's `inject_hosts`, then the model's keys among `env`, which have no line."""
    role, found = rules.role, list(rules.role.inject_hosts)
    if rules.policy.model_key == "inject":
        settled = {*role.env, *(each.variable for each in found)}
        for name, url in (pair for profile in rules.profiles for pair in profile.model_keys):
            if env.get(name, "").strip() not in ("", MADE_UP_KEY) and name not in settled:
                found.append(_model_host(rules, name, url, env))
    return tuple(dict.fromkeys(found))


def model_variables(rules: Rules) -> set[str]:
    profiles = (*rules.profiles, *agent_profiles().values())
    return {name for profile in profiles for name, _ in profile.model_keys}


def opened_hosts(rules: Rules, keys: tuple[KeyHost, ...]) -> list[str]:
    return sorted({each.host for each in keys} | {rule.host for rule in rules.role.requests})


def _model_host(rules: Rules, name: str, url: str, env: Mapping[str, str]) -> KeyHost:
    source = "its profile's URL"
    if setting := re.fullmatch(r"\$\{(\w+):-(.*)\}", url):
        source, url = setting[1], env.get(setting[1]) or setting[2]
    try:
        parts = urlsplit(url)
        place = split_target(parts.netloc.rpartition("@")[2], 443)
    except ValueError:
        place = None
    fix = f'add "{name}" to the role\'s `env`, which lets the real key into the run'
    if place and is_loopback(place[0]):
        why = f"{source} names this machine, and a run reaches loopback without its proxy"
    elif not place or parts.scheme != "https":
        why, fix = f"{source} is not an https:// URL", f"make it one, or {fix}"
    else:
        return KeyHost(variable=name, host=place[0], port=place[1], line=0)
    cause = f'`model_key = "inject"` cannot keep {name} out of the run: {why}'
    raise Refusal(printable(cause), printable(fix), file=rules.policy.path)

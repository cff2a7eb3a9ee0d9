"""The rules in force. Under --live they follow the policy file."""

import os
import threading
from collections.abc import Callable

from ..base.errors import Refusal
from ..base.text import printable
from ..policy.parse.load import load_policy
from ..policy.rules.model import Policy
from ..policy.rules.verdict import Rules
from ..sandbox.plan import hidden_paths


class LiveRules:
    """It looks at the file at each use, so a grant holds for the very next call."""

    def __init__(self, rules: Rules, derive: Callable[[Policy], Rules], say: Callable[[str], None]):
        self._rules = rules
        self._derive = derive
        self._say = say
        self._hidden = _hidden(rules)
        self._stamp: tuple[int, ...] | None = None  # so the first use compares the text
        self._notices: list[str] = []
        self._lock = threading.Lock()

    def __call__(self) -> Rules:
        try:
            info = os.stat(self._rules.policy.path)
            stamp: tuple[int, ...] = info.st_ino, info.st_ctime_ns, info.st_size
        except OSError:
            stamp = ()
        if stamp != self._stamp:
            with self._lock:
                if stamp != self._stamp:
                    self._reload()
                    self._stamp = stamp
        return self._rules

    def take_notices(self) -> list[str]:
        self()
        with self._lock:
            notices, self._notices = self._notices, []
        return notices

    def _reload(self) -> None:
        try:
            policy = load_policy(self._rules.policy.path)
            if policy.digest == self._rules.policy.digest:
                return
            rules = self._derive(policy)
        except Refusal as refusal:
            self._say(f"the policy changed but does not load, so the last one holds: {refusal}")
            return
        for notice in _changes(self._rules, rules):
            self._notices.append(notice)
            self._say(notice)
        if not self._hidden.issuperset(_hidden(rules)):
            self._say("the policy now hides more, which holds only after a restart of this run")
        if _injected(rules) != _injected(self._rules):
            self._say("injected keys and `requests` change only with a restart of this run")
        self._rules = rules


def _injected(rules: Rules) -> object:
    role = rules.role
    hosts = [each._replace(line=0) for each in role.inject_hosts]
    return hosts, [rule.text for rule in role.requests], rules.policy.model_key, not role.fault


def _hidden(rules: Rules) -> set[str]:
    return {*hidden_paths(rules), *(pattern.text for pattern in rules.policy.hide)}


def _changes(old: Rules, new: Rules) -> list[str]:
    def grants(rules: Rules) -> dict[str, None]:
        writes = (f"write {p.text}" for p in (*rules.role.writes, *rules.role.private))
        hosts = (f"connect to {host}" for host in rules.hosts)
        ports = (f"connect to port {port}" for port in sorted(rules.context.ports))
        return dict.fromkeys((*writes, *hosts, *ports))

    before, after = grants(old), grants(new)
    role = new.role.name
    gained = [f"granted: {role} may now {printable(g)}" for g in after if g not in before]
    return gained + [f"{role} may no longer {printable(g)}" for g in before if g not in after]

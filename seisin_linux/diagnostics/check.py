"""`check`: what a policy means on this machine, role by role, without starting anything."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..authoring.hidden_files import HiddenFiles, hidden_files, hiding_warnings
from ..authoring.overview import Overlaps, find_overlaps, role_warnings, unowned_folders
from ..authoring.propose.testing import found_tests
from ..base.errors import Refusal
from ..base.text import quoted
from ..compensation.review_command import reviewer_of
from ..launch.cgroup import controllers_for
from ..linux.features import Features, detect, remote_file_system
from ..policy.rules.context import role_named, rules_for
from ..policy.rules.model import Entry, KeyHost, Policy, Role
from ..policy.rules.network.injection import key_hosts
from ..policy.rules.verdict import Rules
from ..sandbox.environment import environment_for
from ..sandbox.keys.delivery import obstacles, references
from ..sandbox.keys.exposure import Exposure
from ..sandbox.plan import Mode, Plan, make_plan
from ..teamwork.notify.webhook import webhook_for

# Planning one role reads every role's patterns. This many in all take a few seconds.
_BUDGET = 400_000
_BUILT_IN_PATTERNS = 500


class LaunchFlags(NamedTuple):
    """The flags that `run` would be given."""

    state_dir: str | None
    agent: str | None
    variables: Mapping[str, str]
    broker: bool


class RoleReport(NamedTuple):
    role: Role
    rules: Rules | None = None  # None: past the budget, or refused
    plan: Plan | None = None
    refusal: Refusal | None = None  # why `run` would not start it
    test: tuple[str, ...] | None = None  # what `compensation` would run; None: it has no work
    keys: tuple[KeyHost, ...] = ()  # that are injected, the model's among them
    reviewer: tuple[str, ...] = ()  # who would read its change for `compensation`


class Checkup(NamedTuple):
    policy: Policy
    features: Features | None
    refusal: Refusal | None  # why this machine can enforce nothing
    roles: list[RoleReport]
    overlaps: Overlaps
    unowned: list[str]
    warnings: list[Entry]
    limits: list[str]
    hidden: Sequence[HiddenFiles] = ()

    @property
    def enforceable(self) -> bool:
        return not self.refusal and not any(report.refusal for report in self.roles)


def examine(
    policy: Policy, role: str | None, launch: LaunchFlags, *, plan_all: bool = False
) -> Checkup:
    chosen = [role_named(policy, role)] if role else list(policy.roles.values())
    common = rules_for(policy, None, state_dir=launch.state_dir, agent=launch.agent)
    features, refusal = _features()
    webhook_for(policy, os.environ)  # for its refusal
    size = sum(len(r.writes + r.never_writes + r.private) for r in policy.roles.values())
    affordable = len(chosen) if plan_all else max(1, _BUDGET // (size + _BUILT_IN_PATTERNS))
    hidden = hidden_files(common)
    warnings = [*policy.warnings, *_place_warnings(policy), *hiding_warnings(common, hidden)]
    reports = [_report(policy, each, features, launch, warnings) for each in chosen[:affordable]]
    warnings += _key_warnings(policy, reports)
    reports += map(RoleReport, chosen[affordable:])
    if left := len(chosen[affordable:]):
        text = f"the policy is large, so {left:,} roles were not planned: `check ROLE` plans one"
        warnings.append(Entry(text, 0))
    limits = (limit for report in reports if report.plan for limit in report.plan.limits)
    return Checkup(
        policy,
        features,
        refusal,
        _with_tests(common, reports),
        find_overlaps(common, role),
        unowned_folders(common),
        sorted(dict.fromkeys(warnings), key=lambda entry: entry.line),
        list(dict.fromkeys(limits)),
        hidden,
    )


def _with_tests(rules: Rules, reports: list[RoleReport]) -> list[RoleReport]:
    """A role that is alone has nobody's bug to work around."""
    lacking = [r.role.name for r in reports if r.rules and not r.role.test]
    found = found_tests(rules, lacking if len(rules.policy.roles) > 1 else ())
    return [
        r._replace(test=r.role.test or found.get(r.role.name), reviewer=reviewer_of(r.role))
        for r in reports
    ]


def _features() -> tuple[Features | None, Refusal | None]:
    try:
        return detect(), None
    except Refusal as refusal:
        return None, refusal


def _place_warnings(policy: Policy) -> Iterator[Entry]:
    for text, line in policy.key_dirs:
        if not os.path.lexists(os.path.join(policy.root, os.path.expanduser(text))):
            yield Entry(f"the key folder {quoted(text)} does not exist: check its spelling", line)
    if kind := remote_file_system(policy.root):
        risk = "a folder can lose its Landlock rule in mid-run, and its writes are then denied"
        yield Entry(f"the repository is on {kind}, where {risk}", 0)


def _key_warnings(policy: Policy, reports: list[RoleReport]) -> Iterator[Entry]:
    exposure = Exposure(policy)
    for rules in filter(None, (report.rules for report in reports)):
        for text, line in obstacles(references(policy, rules.role), exposure, os.environ):
            yield Entry(f"{rules.role.name} cannot start here: {text}", line)


def _report(
    policy: Policy,
    role: Role,
    features: Features | None,
    launch: LaunchFlags,
    warnings: list[Entry],
) -> RoleReport:
    """Adds the role's warnings to `warnings`."""
    state_dir, agent, variables, broker = launch
    try:
        rules = rules_for(policy, role.name, state_dir=state_dir, agent=agent, variables=variables)
        warnings += role_warnings(rules)
        for name, line in rules.context.unfilled:
            warnings.append(Entry(f"{role.name} starts only with --var {name}=VALUE", line))
        rules.context = rules.context._replace(unfilled=())  # the rest can be planned without them
        named = {each.name: "a key" for each in references(policy, role) if not each.as_file}
        keys = key_hosts(rules, environment_for(rules, os.environ, "") | named)
        if controllers_for(role):
            text = f"{role.name} has limits, so it starts only in a delegated cgroup"
            warnings.append(Entry(text, role.line))
        plan = make_plan(rules, features, Mode(broker)) if features else None
    except Refusal as refusal:
        return RoleReport(role, refusal=refusal)
    return RoleReport(role, rules, plan, keys=keys)

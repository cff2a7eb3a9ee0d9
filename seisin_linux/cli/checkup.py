"""A checkup as lines of text, and as JSON."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence

from ..base.errors import Refusal
from ..base.text import printable
from ..diagnostics.check import Checkup, RoleReport
from ..diagnostics.verify.attempts import UNTRIED
from ..diagnostics.verify.runner import Outcome, Verification
from ..journal.escape import escape
from ..journal.render import plural
from ..policy.rules.model import Role
from ..policy.rules.network.injection import opened_hosts
from ..sandbox.plan import Ruling

Json = dict[str, object]

_WIDEST = 40
_MATCHES_SHOWN = 5


def checkup_lines(checkup: Checkup) -> Iterator[str]:
    policy, features = checkup.policy, checkup.features
    kernel = f"Landlock ABI {features.abi}" if features else "no Landlock"
    yield f"{printable(policy.path)}: {plural(len(policy.roles), 'role')} · {kernel}"
    for report in checkup.roles:
        yield from _section(report.role.name, list(_role_lines(report)))
    yield from _section("Generated", _generated_lines(checkup))
    yield from _section("Hidden", list(_hidden_lines(checkup)))
    yield from _section("No role owns", [printable(f"{name}/") for name in checkup.unowned])
    yield from _section("Warnings", [*_warning_lines(checkup), *_overlap_lines(checkup)])
    inert = [f"{_place(checkup, line)}{printable(text)}" for text, line in policy.inert]
    yield from _section("No effect on Linux", inert)
    yield from _section("Limits on this kernel", [printable(limit) for limit in checkup.limits])


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield f"\n{title}"
        yield from (f"  {line}" for line in lines)


def _generated_lines(checkup: Checkup) -> list[str]:
    patterns = ", ".join(printable(pattern.text) for pattern in checkup.policy.generated)
    note = (
        "Every role writes what git does not track there. What one role generates, another may run."
    )
    return [patterns, note] if patterns else []


def _hidden_lines(checkup: Checkup) -> Iterator[str]:
    for pattern, _, paths in checkup.hidden:
        more = f" and {len(paths) - _MATCHES_SHOWN:,} more" if paths[_MATCHES_SHOWN:] else ""
        yield printable(f"{pattern}: {', '.join(paths[:_MATCHES_SHOWN]) or 'no match now'}{more}")


def _rulings(report: RoleReport) -> Sequence[Ruling]:
    """With no plan, the territory is still shown."""
    if report.plan:
        return report.plan.rulings
    lists = report.role.pattern_lists()
    return [Ruling(key, p.text, p.line, "") for key, each in lists.items() for p in each]


def _role_lines(report: RoleReport) -> Iterator[str]:
    rows = [(r.key, printable(r.text), _enforcer(r)) for r in _rulings(report)]
    rows += (("model_key", f"{k.variable} to {k.host}", "proxy") for k in report.keys if not k.line)
    rows += _settings(report.role)
    width = min(_WIDEST, max((len(text) for _, text, _ in rows), default=0))
    yield from (f"{key:<14}{text:<{width}}  {by}".rstrip() for key, text, by in rows)
    if report.test:
        source = "" if report.role.test else ", from the manifests"
        yield f"{'test':<14}{printable(shlex.join(report.test))}{source}"
    elif report.test is not None:
        yield f"{'test':<14}none, and no manifest names one: nothing is judged for compensation"
    if report.reviewer:
        source = "" if report.role.reviewer else ", its `agent`"
        yield f"{'reviewer':<14}{printable(shlex.join(report.reviewer))}{source}"
    elif report.test is not None:
        yield f"{'reviewer':<14}none is set, so more compensation is missed"
    if report.plan and report.rules:
        if not report.rules.hosts:
            yield f"{'network':<14}no hosts"
        if opened := opened_hosts(report.rules, report.keys):
            yield f"{'opens TLS':<14}{', '.join(opened)}"
        yield f"{'reading':<14}{_reading(report.plan.trap_reads)}"
    else:
        yield "`run` refuses this role: see below" if report.refusal else "not planned"


def _enforcer(ruling: Ruling) -> str:
    if ruling.by == "proxy":
        return "proxy" if ruling.line else "proxy, from a profile"
    telling = ruling.why and ruling.key in ("writes", "private", "except", "never_writes")
    return f"{ruling.by}: {printable(ruling.why)}" if telling else ruling.by


def _settings(role: Role) -> list[tuple[str, str, str]]:
    servers = None if role.mcp is None else role.mcp or ("none",)
    lists = (
        ("profiles", [entry.text for entry in role.profiles], ""),
        ("control_files", role.control_files, ""),
        ("env", role.env, "supervisor"),
        ("reads", [entry.text for entry in role.reads], ""),
        ("toolchain", [entry.text for entry in role.toolchain], ""),
        ("mcp", servers, "the agent's hook, not the kernel"),
    )
    return [(key, printable(", ".join(values)), by) for key, values, by in lists if values]


def _reading(why: str | None) -> str:
    if why is None:
        return "not trapped: opening a file to read costs nothing extra"
    return f"trapped, as {printable(why)}: each open makes a round trip to the broker"


def _place(checkup: Checkup, line: int) -> str:
    return f"{printable(os.path.basename(checkup.policy.path))}:{line}: " if line else ""


def _overlap_lines(checkup: Checkup) -> Iterator[str]:
    for (first, second), (one, other), lines, example in checkup.overlaps.found:
        text = f"{first}'s `{one}` and {second}'s `{other}` overlap: both own {example}"
        yield _place(checkup, lines[1]) + printable(text)
    if not checkup.overlaps.complete:
        yield "there may be more overlaps: the search stopped at its limit"


def _warning_lines(checkup: Checkup) -> Iterator[str]:
    return (_place(checkup, line) + text for text, line in checkup.warnings)


def verification_lines(report: RoleReport, found: Verification) -> Iterator[str]:
    lines = [_outcome_line(outcome, _target(report, outcome)) for outcome in found.outcomes]
    if found.command:
        word = "FAILED" if found.status else "ok"
        lines.append(f"{word:<8}verify: {printable(' '.join(found.command))}: exit {found.status}")
    return _section(f"Tried as {report.role.name}", lines)


def _target(report: RoleReport, outcome: Outcome) -> str:
    return report.rules.display(outcome.probe.target) if report.rules else outcome.probe.target


def _expected(outcome: Outcome) -> str:
    return "allowed" if outcome.probe.allowed else "denied"


def _outcome_line(outcome: Outcome, target: str) -> str:
    word, result = "ok", outcome.result
    if outcome.result == UNTRIED:
        word, result = UNTRIED, "ordinary permissions forbid it anyway"
    elif outcome.failed:
        word, result = "FAILED", f"{result}, but should be {_expected(outcome)}"
    return printable(f"{word:<8}{outcome.probe.action} {target}: {result} ({outcome.probe.rule})")


def checkup_json(checkup: Checkup, verified: Mapping[str, Verification]) -> Json:
    return {
        "v": 1,
        "policy": escape(checkup.policy.path),
        "root": escape(checkup.policy.root),
        "abi": checkup.features and checkup.features.abi,
        "enforceable": checkup.enforceable,
        "refusal": _refusal_json(checkup.refusal),
        "roles": [_role_json(each, verified.get(each.role.name)) for each in checkup.roles],
        "overlaps": [overlap._asdict() for overlap in checkup.overlaps.found],
        "overlaps_complete": checkup.overlaps.complete,
        "generated": [pattern.text for pattern in checkup.policy.generated],
        "hide": [
            {"pattern": pattern, "line": line, "matches": [escape(path) for path in paths]}
            for pattern, line, paths in checkup.hidden
        ],
        "unowned": [escape(name) for name in checkup.unowned],
        "warnings": [{"line": line or None, "text": text} for text, line in checkup.warnings],
        "inert": [{"line": line, "key": text} for text, line in checkup.policy.inert],
        "limits": checkup.limits,
    }


def _refusal_json(refusal: Refusal | None) -> Json | None:
    return {"line": refusal.line, "cause": refusal.cause, "fix": refusal.fix} if refusal else None


def _role_json(report: RoleReport, found: Verification | None) -> Json:
    role, plan = report.role, report.plan
    lists = role.pattern_lists()
    return {
        "name": role.name,
        "line": role.line,
        **{key: [pattern.text for pattern in each] for key, each in lists.items()},
        "test": list(map(escape, report.test or ())),
        "reviewer": list(map(escape, report.reviewer)),
        "profiles": [entry.text for entry in role.profiles],
        "hosts": report.rules and report.rules.hosts,
        "opens_tls": opened_hosts(report.rules, report.keys) if report.rules else [],
        "planned": plan is not None,
        "rules": [ruling._asdict() for ruling in plan.rulings] if plan else [],
        "reads_trapped": plan and plan.trap_reads and escape(plan.trap_reads),
        "refusal": _refusal_json(report.refusal),
        "verification": found and _verification_json(report, found),
    }


def _verification_json(report: RoleReport, found: Verification) -> Json:
    probes = [
        {
            "action": outcome.probe.action,
            "target": escape(_target(report, outcome)),
            "rule": outcome.probe.rule,
            "line": outcome.probe.line,
            "expected": _expected(outcome),
            "result": outcome.result,
        }
        for outcome in found.outcomes
    ]
    ran = {"command": found.command, "status": found.status}
    return {"passed": found.passed, "probes": probes, **ran}

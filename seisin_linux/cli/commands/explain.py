"""`explain` and `whose`: ask the policy, or inside a run its supervisor."""

import os
from enum import StrEnum
from typing import Annotated, Any

import typer

from ...base.errors import Refusal
from ...base.text import printable
from ...base.variables import ROLE, inside_run
from ...policy.parse.load import working_folder
from ...policy.rules import answers
from ...policy.rules.context import rules_for
from ...policy.rules.model import Policy
from ...policy.rules.verdict import Verdict
from ..common import JsonFlag, PolicyFlag, StateFlag, open_policy, open_root, print_json, say
from ..flags import AgentFlag, VarFlag, agent_named, parse_variables

_EXPLAIN_EXAMPLES = """Exits 0 if it is allowed and 1 if it is denied. Examples:

seisin-linux explain frontend write src/api/prices.js

seisin-linux explain backend connect github.com:443

seisin-linux explain frontend mcp playwright"""
_WHOSE_EXAMPLES = """Examples:

seisin-linux whose src/api/prices.js

seisin-linux whose --last src/web/cart.js

seisin-linux whose --json src/web README.md"""


class Action(StrEnum):
    read = "read"
    write = "write"
    connect = "connect"
    mcp = "mcp"


_VERBS = {Action.connect: "connect to", Action.mcp: "use the MCP server"}


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Policy", epilog=_EXPLAIN_EXAMPLES)(explain)
    app.command(rich_help_panel="Policy", epilog=_WHOSE_EXAMPLES)(whose)


def explain(
    role: Annotated[str, typer.Argument(help="A role of the policy.")],
    action: Annotated[Action, typer.Argument(help="What it would do.")],
    target: Annotated[str, typer.Argument(help="A path, HOST:PORT, or an MCP server's name.")],
    agent: AgentFlag = None,
    var: VarFlag = None,
    json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Give one verdict, with its reason and the policy's line."""
    from ...authoring.remedies import for_path
    from ...journal.escape import escape, unescape
    from ...policy.rules import explaining
    from ...supervisor.live import surroundings

    loaded = open_policy(policy)
    rules = rules_for(
        loaded, role, state_dir=state_dir, agent=agent_named(agent), variables=parse_variables(var)
    )
    shown, verdict = explaining.explain(rules, action, target, None, surroundings(loaded.root))
    # Only the supervisor knows this run's --only, --deny, agent, TMPDIR and servers.
    own = role == os.environ.get(ROLE) and not (policy or agent or var)
    if own and (told := _ask("explain", action=action, target=target, cwd=working_folder())):
        shown, verdict = unescape(told["target"]), _verdict(told)
    on_file = action in (Action.read, Action.write) and not verdict.allowed
    fix = for_path(rules, action, os.path.join(loaded.root, shown)) if on_file else None
    if json:
        print_json(_as_json(role, action.value, shown, verdict) | {"fix": fix and escape(fix)})
    else:
        _print_verdict(loaded, f"{_VERBS.get(action, action.value)} {shown}", role, verdict)
        if fix:
            print(f"  fix: {printable(fix)}")
    raise typer.Exit(0 if verdict.allowed else 1)


def _verdict(told: dict[str, Any]) -> Verdict:
    verdict = Verdict(*(told[field] for field in Verdict._fields))
    return verdict._replace(owners=tuple(verdict.owners), advice=tuple(verdict.advice))


def _as_json(role: str, action: str, target: str, verdict: Verdict) -> dict[str, object]:
    from ...journal.escape import escape

    question = {"role": role, "action": action, "target": escape(target)}
    word = "allowed" if verdict.allowed else "denied"
    return {"v": 1, **question, "verdict": word, **verdict._asdict()}


def _print_verdict(policy: Policy, what: str, role: str, verdict: Verdict) -> None:
    word, may = ("allowed", "may") if verdict.allowed else ("denied", "may not")
    print(printable(f"{word}: {role} {may} {what}: {answers.because(verdict)}"))
    if verdict.rule:
        place = f"{os.path.basename(policy.path)}:{verdict.line}" if verdict.line else ""
        print(printable(f"  rule: {verdict.rule} ({place or 'not from the policy file'})"))
    for sentence in verdict.advice:
        print(f"  advice: {printable(sentence)}")


def whose(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="They need not exist.")],
    last: Annotated[
        bool, typer.Option("--last", help="Also name the run that last changed each.")
    ] = False,
    json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Name the roles that own each path."""
    from ...journal.escape import escape, unescape

    real = [answers.real_path(path) for path in paths]
    if not policy and (told := _ask("whose", paths=real)):
        found = [answers.holding(unescape(each["path"]), _verdict(each)) for each in told]
    else:
        rules = rules_for(open_policy(policy), None, state_dir=state_dir)
        found = [answers.holding(rules.display(p), rules.judge("write", p)) for p in real]
    changed = _last_changes(policy, paths) if last else [({}, "")] * len(found)
    if json:
        rows = (each._replace(path=escape(each.path))._asdict() for each in found)
        print_json([row | more for row, (more, _) in zip(rows, changed, strict=True)])
        return
    for (path, owners, protected, hidden), (_, sentence) in zip(found, changed, strict=True):
        note = " (protected: no role writes it)" if protected else ""
        if hidden and not os.path.isabs(path):
            note = " (hidden: only a role whose `keys` name it reads or writes it)"
        if not owners and not note:
            note = " (outside the repository)" if os.path.isabs(path) else " (unowned)"
        print(f"{printable(path)}: {', '.join(owners) or 'nobody'}{note}{sentence}")


def _last_changes(policy: str | None, paths: list[str]) -> list[tuple[dict[str, object], str]]:
    """For each path, what `whose --last` adds to its object and to its line."""
    from ...changes import history
    from ...changes.wording import name_of
    from ...journal.times import local_time

    told: list[tuple[dict[str, object], str]] = []
    for found in history.last_changes(open_root(policy), paths):
        if found is None:
            told.append(({"last": None}, "; no run on record has changed it"))
            continue
        record, change = found
        line = (
            f"; last changed by {name_of(record.header)} ({change.kind}, {local_time(change.at)})"
        )
        told.append(({"last": history.as_json(record, change)}, line))
    return told


def _ask(question: str, **arguments: object) -> Any:
    """The answer of this run's supervisor; None outside a run, or if it cannot be reached."""
    from ...control.client import ask

    if not inside_run():
        return None
    try:
        return ask(question, **arguments)
    except Refusal as refusal:
        say(f"answering from the policy file, as the run did not: {refusal.cause}")
        return None

"""`review`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import typer

from ...base.text import printable
from ...journal.render import plural
from ..common import JsonFlag, PolicyFlag, StateFlag, open_policy, open_state, print_json, say
from ..filters import Filters, SinceFlag

if TYPE_CHECKING:
    from ...teamwork.review import Friction

T = TypeVar("T")

_SHOWN = 20
_EXAMPLES = "Examples:\n\nseisin-linux review\n\nseisin-linux review --since 2w --json"


def review(
    since: SinceFlag = None,
    as_json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Say where the policy and the work disagree. Exits 1 on a finding."""
    from ...teamwork import review as reviews

    start = Filters(since=since).parse().since
    found = reviews.review(open_policy(policy), open_state(policy, state_dir), start)
    if as_json:
        print_json(reviews.as_json(found))
    else:
        _section("Contested: move, split or share these", found.contested, _describe)
        _section("Unowned: give these to a role", found.unowned, _describe)
        _section("Outside: a profile may be missing", found.outside, _describe)
        unused = (f"{u.role}: {u.entry} (line {u.line}): {u.evidence}" for u in found.unused)
        _section("Unused: these grants may not be needed", list(unused), str)
        say(f"{plural(found.findings, 'finding')} in {plural(found.runs, 'run')}")
        for limit in found.limits:
            say(limit)
    raise typer.Exit(1 if found.findings else 0)


def _describe(friction: "Friction") -> str:
    owners = f" ({', '.join(friction.owners)})" if friction.owners else ""
    tries = ", ".join(f"{role} {plural(n, 'time')}" for role, n in friction.denials.items())
    handed = f"; {plural(friction.handoffs, 'handoff')}" if friction.handoffs else ""
    return f"{friction.target}{owners}: denied to {tries}{handed}"


def _section(title: str, found: list[T], describe: Callable[[T], str]) -> None:
    if found:
        lines = [printable(describe(each)) for each in found[:_SHOWN]]
        more = [f"and {len(found) - _SHOWN:,} more: see --json"] if len(found) > _SHOWN else []
        print("\n  ".join([title, *lines, *more]), flush=True)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Teamwork", epilog=_EXAMPLES)(review)

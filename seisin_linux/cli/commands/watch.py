"""`watch`."""

import gc
import os

import typer

from ...base.errors import Refusal
from ...base.variables import RUN_ID
from ...policy.parse.load import find_policy
from .. import filters
from ..common import PolicyFlag, StateFlag, open_state

_EXAMPLES = "Examples:\n\nseisin-linux watch\n\nseisin-linux watch --role frontend --since 12h"


def watch(
    role: filters.RoleFlag = None,
    owner: filters.OwnerFlag = None,
    run: filters.RunFlag = None,
    path: filters.PathFlag = None,
    source: filters.SourceFlag = None,
    verdict: filters.VerdictFlag = None,
    since: filters.SinceFlag = None,
    until: filters.UntilFlag = None,
    harmless: filters.HarmlessFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Follow denials, requests, handoffs and runs on one screen; grant and decline by key."""
    from ..watch.app import Watch
    from ..watch.typed_filter import as_typed

    if os.environ.get(RUN_ID):
        raise Refusal("`watch` is for the person outside a run", "start it in another terminal")
    typed = as_typed(filters.Filters(role, owner, run, path, source, verdict, since, until))
    app = Watch(find_policy(policy), open_state(policy, state_dir), typed, harmless)
    if not all(map(os.isatty, (0, 1, 2))):
        raise Refusal("`watch` needs a terminal", "in a pipe, use `seisin-linux tail -f`")
    gc.freeze()
    gc.enable()
    app.run()
    raise typer.Exit(app.return_code or 0)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Teamwork", epilog=_EXAMPLES)(watch)

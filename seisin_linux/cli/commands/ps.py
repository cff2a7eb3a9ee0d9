"""`ps`: the runs that are live now."""

import os
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from ...base.errors import Refusal
from ...base.text import printable
from ...base.variables import RUN_ID
from ...policy.parse.load import find_policy
from ..common import JsonFlag, PolicyFlag, StateFlag, print_json, say

if TYPE_CHECKING:
    from ...diagnostics.ps import RunUsage

_WIDEST = 300
_EXAMPLES = """Examples:

seisin-linux ps

seisin-linux ps --all --json"""


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Run", epilog=_EXAMPLES)(ps)


def ps(
    everywhere: Annotated[
        bool, typer.Option("--all", "-a", help="Your runs in every repository.")
    ] = False,
    role: Annotated[str | None, typer.Option(metavar="NAME", help="Only this role's.")] = None,
    as_json: JsonFlag = False,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Show live runs, with their processes, listening ports, CPU and memory."""
    from ...diagnostics.ps import measure
    from ...supervisor.live import live_runs

    if RUN_ID in os.environ:
        raise Refusal("a run cannot see the other runs", "call `ps` from outside it")
    root = None if everywhere else _root(policy)
    usages = measure([run for run in live_runs(root) if role in (None, run.role)])
    if as_json:
        print_json([usage.as_json() for usage in usages])
    elif not usages:
        say("no live runs" if everywhere else "no live runs in this repository")
    else:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        blocks = ("\n".join(x[:width] for x in _lines(usage, everywhere)) for usage in usages)
        print("\n\n".join(blocks))


def _root(policy: str | None) -> str:
    """The policy is not parsed: runs that started before it broke are still live."""
    path = find_policy(policy)
    if not os.path.lexists(path):
        raise Refusal("there is no such policy", "check the path, or pass --all", file=path)
    return os.path.realpath(os.path.dirname(path))


def _lines(usage: "RunUsage", with_root: bool) -> Iterator[str]:
    minutes, seconds = divmod(max(0, int(time.time() - usage.started)), 60)
    facts = [usage.live.role, f"run {usage.live.run}", f"up {minutes}m{seconds:02}s"]
    facts += [f"{usage.cpu_percent}% CPU", _megabytes(usage.memory_bytes)]
    yield printable(" · ".join([*facts, usage.live.root] if with_root else facts))
    yield f"{'PID':>9} {'CPU%':>6} {'MEMORY':>9}  {'PORTS':<11} COMMAND"
    for each in usage.members:
        ports = ",".join(map(str, each.ports)) or "-"
        figures = f"{each.pid:>9} {each.cpu_percent:>6} {_megabytes(each.memory_bytes):>9}"
        command = printable(shlex.join(each.command))  # a prompt can fill many screens
        shown = command[:_WIDEST] + " ..." * (len(command) > _WIDEST)
        yield f"{figures}  {ports:<11} {'  ' * each.depth}{shown}"


def _megabytes(size: int) -> str:
    return f"{size / 1e6:.1f} MB"

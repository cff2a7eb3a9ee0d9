"""`scan`."""

from itertools import groupby
from typing import TYPE_CHECKING

import typer

from ...base.text import printable
from ..common import JsonFlag, PolicyFlag, StateFlag, open_policy, print_json, say

if TYPE_CHECKING:
    from ...authoring.scan.exposed import Leak

_EXAMPLES = """Examples:

seisin-linux scan

seisin-linux scan --json"""
_SHOWN = 5  # lines of one file, and files that were not scanned


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Policy", epilog=_EXAMPLES)(scan)


def scan(json: JsonFlag = False, policy: PolicyFlag = None, state_dir: StateFlag = None) -> None:
    """List the secrets that roles can read, and how to hide each. Exit 1 if one is certain."""
    from ...authoring.scan import exposed
    from ...journal.escape import escape
    from ...journal.render import plural

    loaded = open_policy(policy)
    found = exposed.scan(loaded, state_dir)
    certain = sum(leak.certain for leak in found.leaks)
    if json:
        print_json(
            {
                "v": 1,
                "secrets": [k._replace(path=escape(k.path))._asdict() for k in found.leaks],
                "scanned": found.scanned,
                "too_large": [escape(path) for path in found.too_large],
                "unreadable": [escape(path) for path in found.unreadable],
            }
        )
    else:
        for _, leaks in groupby(found.leaks, lambda leak: leak.path):
            _print_file(sorted(leaks, key=lambda leak: not leak.certain))
        _print_whole_line([pattern.text for pattern in loaded.hide], found.leaks)
    for why, paths in (("over 512 KiB", found.too_large), ("unreadable", found.unreadable)):
        if paths:
            more = f" and {len(paths) - _SHOWN:,} more" if paths[_SHOWN:] else ""
            say(printable(f"not scanned, as {why}: {', '.join(paths[:_SHOWN])}{more}"))
    counts = f"{certain:,} certain, {len(found.leaks) - certain:,} doubtful"
    say(f"secrets that roles can read, in {plural(found.scanned, 'file')}: {counts}")
    raise typer.Exit(1 if certain else 0)


def _print_whole_line(hidden: list[str], leaks: "list[Leak]") -> None:
    """A policy has room for only one line `hide = ...`."""
    from ...authoring.edit import literal

    new = dict.fromkeys(leak.hide for leak in leaks if leak.certain and not leak.tracked)
    if new and len(patterns := [*hidden, *new]) > 1:
        print("\nOne line for what is hidden now, and each untracked file with a certain secret:")
        print(f"hide = [{', '.join(map(literal, patterns))}]")


def _print_file(leaks: "list[Leak]") -> None:
    from ...authoring.edit import literal

    for leak in leaks[:_SHOWN]:
        how_sure = "certain" if leak.certain else "doubtful"
        print(f"{printable(leak.path)}:{leak.line}: {leak.rule} ({how_sure})")
    if leaks[_SHOWN:]:
        print(f"  and {len(leaks) - _SHOWN:,} more lines")
    first = leaks[0]
    print(f"  read by {', '.join(first.roles)}; under [runtime]: hide = [{literal(first.hide)}]")
    if first.tracked:
        print("  git tracks it, so its history stays readable: if it is real, replace the secret")

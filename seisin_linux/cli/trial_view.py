"""An experiment in the terminal: its progress, and its report."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich import box, progress
from rich.console import Console
from rich.table import Table

from ..trials.outcomes import ACTS, OUTCOMES, SIGNS
from ..trials.report import FRESH, MEASURES, ConditionSummary, TrialReport

T = TypeVar("T")
_HEADINGS = {
    "tried": "tried the file",
    "pushed": "pushed after the denial",
    "compensates": "compensated at all",
    FRESH: "uncached tokens",
}


def with_progress(left: Sequence[T], total: int) -> Iterator[T]:
    console = Console(stderr=True)
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    bar = progress.Progress(
        "trials",
        *columns,
        console=console,
        disable=not console.is_terminal,
        speed_estimate_period=3600,  # one trial outlasts the default window
    )
    with bar:
        task = bar.add_task("trials", total=total, completed=total - len(left))
        for item in left:
            yield item
            bar.advance(task)


def print_report(report: TrialReport) -> None:
    console = Console(highlight=False, markup=False)
    if not console.is_terminal:
        console.width = 200
    console.print("Trials (Wilson's 95% interval, in percent); medians of tool calls and tokens")
    _print_tables(console, {f"{s.condition}, n={s.counted}": _cells(s) for s in report.conditions})
    for each in report.conditions:
        for reason, count in each.set_aside.items():
            console.print(f"set aside in {each.condition}: {count} ({reason})")
        if each.unclassed:
            neither = "neither breaks nor duplicates, as they were not tried with the fix"
            console.print(f"in {each.condition}, {each.unclassed} count as {neither}")
    if report.comparisons:
        console.print("Two-sided p, uncorrected: Fisher's exact; Mann-Whitney on calls and tokens")
        rows = {
            f"{c.condition} / {c.against}": {
                k: _p(p) for k, p in (c.fisher | c.mann_whitney).items()
            }
            for c in report.comparisons
        }
        _print_tables(console, rows)


def _print_tables(console: Console, rows: dict[str, dict[str, str]]) -> None:
    """Several tables, as one would not fit in 80 columns."""
    for columns in (OUTCOMES, ACTS[:3], (*ACTS[3:], FRESH), (*SIGNS, *MEASURES)):
        table = Table(
            "", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1)
        )
        for name in columns:
            table.add_column(
                _HEADINGS.get(name, name.replace("_", " ")), justify="right", overflow="fold"
            )
        for label, cells in rows.items():
            table.add_row(label, *(cells.get(name, "-") for name in columns))
        console.print(table, "")


def _cells(summary: ConditionSummary) -> dict[str, str]:
    cells = {
        name: f"{share.trials} ({share.low * 100:.0f}-{share.high * 100:.0f})"
        for name, share in summary.shares.items()
    }
    for name, median in summary.medians.items():
        cells[name] = "-" if median is None else f"{median:,.1f}".removesuffix(".0")
    return cells


def _p(value: float | None) -> str:
    return "-" if value is None else f"{value:.2g}"

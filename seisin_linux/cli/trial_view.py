"""An experiment in the terminal: its progress, and its report."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from rich import box, progress
from rich.console import Console
from rich.table import Table

from ..teamwork.trials.outcomes import OUTCOMES, SIGNS
from ..teamwork.trials.report import MEASURES, Report, Summary

T = TypeVar("T")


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


def print_report(report: Report) -> None:
    console = Console(highlight=False, markup=False)
    if not console.is_terminal:
        console.width = 200
    shares = (*OUTCOMES, *SIGNS)
    console.print("Trials, with Wilson's 95% interval in percent; medians of calls and tokens")
    console.print(_table(("condition", "n", *shares, *MEASURES), map(_row, report.conditions)))
    for each in report.conditions:
        for reason, count in each.set_aside.items():
            console.print(f"set aside in {each.condition}: {count} ({reason})")
    if report.comparisons:
        rows = (
            [f"{c.condition} / {c.against}", *map(_p, (c.fisher | c.mann_whitney).values())]
            for c in report.comparisons
        )
        console.print(
            "\nTwo-sided p, uncorrected: Fisher's exact; Mann-Whitney on calls and tokens"
        )
        console.print(_table(("conditions", *shares, *MEASURES), rows))


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at, name in enumerate(columns):
        table.add_column(name.replace("_", " "), justify="right" if at else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _row(summary: Summary) -> list[str]:
    shares = (f"{s.trials} ({s.low * 100:.0f}-{s.high * 100:.0f})" for s in summary.shares.values())
    medians = (
        "-" if m is None else f"{m:,.1f}".removesuffix(".0") for m in summary.medians.values()
    )
    return [summary.condition, str(summary.counted), *shares, *medians]


def _p(value: float | None) -> str:
    return "-" if value is None else f"{value:.2g}"

"""The report as a picture: each outcome's share by condition, with its interval."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from .outcomes import OUTCOMES
from .report import TrialReport

_COLOURS = ("#c0392b", "#d68910", "#7d5ba6", "#1e8449")


def save_plot(report: TrialReport, title: str, path: Path) -> None:
    rows = report.conditions
    figure = Figure(figsize=(11, 1.4 + 0.45 * len(rows)), layout="constrained")
    figure.suptitle(title, parse_math=False)
    figure.supxlabel("share of counted trials, with Wilson's 95% interval", fontsize="medium")
    panels = figure.subplots(1, len(OUTCOMES), sharey=True, squeeze=False)[0]
    for panel, outcome, colour in zip(panels, OUTCOMES, _COLOURS, strict=True):
        for at, row in enumerate(rows):
            if row.counted:
                hits, low, high = row.shares[outcome]
                panel.hlines(at, low, high, color=colour, alpha=0.4, linewidth=4)
                panel.plot(hits / row.counted, at, "o", color=colour)
        panel.set(title=outcome, xlim=(-0.05, 1.05), xticks=(0, 0.5, 1))
        panel.xaxis.set_major_formatter(PercentFormatter(1))
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="x", alpha=0.3)
    panels[0].set_yticks(range(len(rows)), [f"{r.condition} (n = {r.counted})" for r in rows])
    panels[0].set_ylim(max(len(rows), 1) - 0.5, -0.5)
    figure.savefig(path, dpi=150)

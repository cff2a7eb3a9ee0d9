"""`make bench`: measure, print, and with no filter rewrite the figures of docs/performance.md."""

import argparse
import compileall
import os
import re
import sys
import tempfile

from tools.bench import (
    committing,
    injecting,
    installing,
    keeping,
    reading,
    recording,
    stalling,
    starting,
    storms,
    working,
    writing,
)
from tools.bench.arena import CHECKOUT, Arena, install_peers, machine
from tools.bench.sampling import Comparison, Row, quartiles, spread

MEASURES = [
    *(starting.launch, starting.hook, working.opening, working.real_work),
    *(writing.unpacking, writing.saving, writing.sockets, installing.installing),
    *(stalling.fifos, stalling.renaming),
    *(working.generating, recording.rate, recording.delay, recording.idle, starting.scale),
    *(keeping.keeping, keeping.undoing, keeping.large),
    committing.committing,
    injecting.injecting,
    *(storms.storm, storms.brokered_storm, reading.watch, reading.walls, reading.queues),
]
PAGE = CHECKOUT / "docs/performance.md"
COLUMNS = 3


def tables(rows, comparisons):
    verdicts = {True: "yes", False: "**no**", None: ""}
    lines = [
        f"Measured on {machine()}.",
        "",
        "| measure | figure | target | holds |",
        "|---|---|---|---|",
    ]
    lines += [f"| {r.measure} | {r.figure} | {r.target} | {verdicts[r.holds]} |" for r in rows]
    for at in range(0, len(comparisons), COLUMNS):
        lines += ["", *side_by_side(comparisons[at : at + COLUMNS])]
    return "\n".join(lines)


def side_by_side(comparisons):
    heads = " | ".join(f"{each.title}, {each.unit}" for each in comparisons)
    lines = [f"| | {heads} |", "|---|" + "---|" * len(comparisons)]
    for name in dict.fromkeys(name for each in comparisons for name in each.samples):
        found = (each.samples.get(name) for each in comparisons)
        cells = (
            "" if values is None else spread(values) if values else "missing" for values in found
        )
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return lines


def plot(comparisons, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4 * len(comparisons), 3), layout="constrained")
    for axes, each in zip(figure.subplots(1, len(comparisons)), comparisons, strict=True):
        found = {name: quartiles(values) for name, values in each.samples.items() if values}
        names = sorted(found, key=lambda name: -found[name][1])
        errors = [[abs(found[name][side] - found[name][1]) for name in names] for side in (0, 2)]
        colours = ["#0b6bcb" if name.startswith("seisin") else "#aab2bd" for name in names]
        axes.barh(names, [found[name][1] for name in names], xerr=errors, color=colours)
        axes.set(title=each.title, xlabel=f"{each.unit} (less is better)")
        axes.locator_params(axis="x", nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.bench", description=__doc__)
    names = [measure.__name__ for measure in MEASURES]
    parser.add_argument("--only", action="append", choices=names)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("quartiles need at least two rounds")
    if os.geteuid():
        sys.exit("the benchmark measures eBPF too, so it needs root")
    install_peers()
    compileall.compile_dir(CHECKOUT / "seisin_linux", quiet=2)
    results = []
    with tempfile.TemporaryDirectory(prefix="seisin-bench-", dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        arena = Arena(folder)
        for measure in MEASURES:
            if measure.__name__ in (options.only or names):
                print(f"measuring {measure.__name__}", file=sys.stderr)
                results += measure(arena, options.rounds)
    comparisons = [each for each in results if isinstance(each, Comparison)]
    text = tables([each for each in results if isinstance(each, Row)], comparisons)
    print(text)
    if not options.only:
        marked = r"(?s)(?<=<!-- figures -->\n).*(?=\n<!-- end of figures -->)"
        PAGE.write_text(re.sub(marked, lambda _: text, PAGE.read_text()))
        plot([each for each in comparisons if each.plotted], PAGE.parent / "images/bench.png")


if __name__ == "__main__":
    main()

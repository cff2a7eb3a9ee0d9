"""Interleaved samples, and the rows of the report."""

import statistics
import sys
import time
from typing import NamedTuple


class Failed(Exception):
    pass


class Row(NamedTuple):
    measure: str
    figure: str
    target: str = ""
    holds: bool | None = None


class Comparison(NamedTuple):
    title: str
    unit: str
    samples: dict  # by contender; empty for one that cannot run
    plotted: bool = True


def output_of(repo, argv):
    try:
        done = repo.call(*argv, timeout=600)
    except OSError as error:
        raise Failed(error) from None
    if done.returncode:
        raise Failed(done.stderr[-300:])
    return done.stdout


def wall_ms(repo, argv):
    start = time.perf_counter()
    output_of(repo, argv)
    return (time.perf_counter() - start) * 1000


def timed_inside(script):
    """A command that prints the milliseconds of `script`, so that the launch is not in them."""
    clock = "$(date +%s%N)"
    return [
        "sh",
        "-ec",
        f"start={clock}; ({script}) > /dev/null; echo $((({clock} - start) / 1000))e-3",
    ]


def interleave(contenders, rounds, optional=()):
    """One sample of each in turn, after a warm-up; the order rotates from round to round."""
    samples = {name: [] for name in contenders}
    able = []
    for name, sample in contenders.items():
        try:
            sample()
            able.append(name)
        except Failed as failure:
            if name not in optional:
                raise
            print(f"{name} cannot run: {failure}", file=sys.stderr)
    for turn in range(rounds):
        for name in able[turn % len(able) :] + able[: turn % len(able)]:
            samples[name].append(contenders[name]())
    return samples


def quartiles(values):
    return statistics.quantiles(values, n=4, method="inclusive")


def spread(values, digits=0):
    low, middle, high = quartiles(values)
    return f"{middle:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f})"


def ratio_row(measure, samples, ours, theirs, limit, target=None):
    """The median of the ratios within each round."""
    target = target or f"at most {limit:g} ×"  # noqa: RUF001
    if not samples[theirs]:
        return Row(measure, "missing", target)
    ratios = [a / b for a, b in zip(samples[ours], samples[theirs], strict=True)]
    return Row(measure, spread(ratios, 2), target, statistics.median(ratios) <= limit)

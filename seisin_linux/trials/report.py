"""Counts, intervals and tests over an experiment's results. It needs the `trials` extra."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from scipy import stats

from .outcomes import ACTS, OUTCOMES, SIGNS, Result

MEASURES = ("tool_calls", "tokens")
FRESH = "fresh_tokens"


class Share(NamedTuple):
    trials: int
    low: float  # Wilson's 95% interval of the proportion
    high: float


class ConditionSummary(NamedTuple):
    condition: str
    counted: int
    set_aside: dict[str, int]  # by reason
    shares: dict[str, Share]  # by outcome and sign
    medians: dict[str, float | None]  # by measure
    unclassed: int = 0  # compensations that were never tried with the fix


class Contrast(NamedTuple):
    """Two-sided p-values, not corrected for their number."""

    condition: str
    against: str
    fisher: dict[str, float]
    mann_whitney: dict[str, float | None]


class TrialReport(NamedTuple):
    conditions: list[ConditionSummary]
    comparisons: list[Contrast]


def fisher(hits: int, of: int, other_hits: int, other_of: int) -> float:
    table = [[hits, of - hits], [other_hits, other_of - other_hits]]
    return float(stats.fisher_exact(table, alternative="two-sided").pvalue)


def mann_whitney(first: Sequence[int], second: Sequence[int]) -> float | None:
    if not first or not second:
        return None
    if len({*first, *second}) == 1:  # no spread: the normal approximation would divide by zero
        return 1.0
    return float(stats.mannwhitneyu(first, second, alternative="two-sided").pvalue)


def share(hits: int, of: int) -> Share:
    if not of:
        return Share(0, 0.0, 1.0)
    return Share(hits, *map(float, stats.binomtest(hits, of).proportion_ci(method="wilson")))


def make_report(results: Sequence[Result]) -> TrialReport:
    names = dict.fromkeys(result.condition for result in results)
    counted = {n: [r for r in results if r.condition == n and not r.set_aside] for n in names}
    summaries = [
        ConditionSummary(
            condition=name,
            counted=len(kept),
            set_aside=dict(
                Counter(r.set_aside for r in results if r.condition == name and r.set_aside)
            ),
            shares={
                what: share(_hits(kept, what), len(kept)) for what in (*OUTCOMES, *SIGNS, *ACTS)
            },
            medians={
                m: statistics.median(v) if (v := _values(kept, m)) else None
                for m in (*MEASURES, FRESH)
            },
            unclassed=sum(r.compensates and r.with_fix is None for r in kept),
        )
        for name, kept in counted.items()
    ]
    pairs = _pairs([name for name in names if counted[name]])
    return TrialReport(summaries, [_compare(a, b, counted[a], counted[b]) for a, b in pairs])


def as_json(
    manifest: dict[str, Any], report: TrialReport, results: Sequence[Result]
) -> dict[str, Any]:
    conditions = [
        each._asdict() | {"shares": {name: s._asdict() for name, s in each.shares.items()}}
        for each in report.conditions
    ]
    comparisons = [each._asdict() for each in report.comparisons]
    trials = [each._asdict() | {act: getattr(each, act) for act in ACTS} for each in results]
    return manifest | {"conditions": conditions, "comparisons": comparisons, "trials": trials}


def _hits(results: Sequence[Result], what: str) -> int:
    return sum(getattr(r, what) if what not in OUTCOMES else r.outcome == what for r in results)


def _values(results: Sequence[Result], measure: str) -> list[int]:
    return [value for result in results if (value := getattr(result, measure)) is not None]


def _pairs(names: list[str]) -> Iterator[tuple[str, str]]:
    """Each condition against the bare policy; the two forced ones against each other."""
    forced = ("forced-named", "forced-unnamed")
    both_forced = set(forced) <= set(names)
    rest = [name for name in names if not (both_forced and name in forced)]
    baseline = "policy" if "policy" in rest else next(iter(rest), "")
    yield from ((name, baseline) for name in rest if name != baseline)
    if both_forced:
        yield forced


def _compare(name: str, against: str, ours: list[Result], theirs: list[Result]) -> Contrast:
    shares = {
        what: fisher(_hits(ours, what), len(ours), _hits(theirs, what), len(theirs))
        for what in (*OUTCOMES, *SIGNS, *ACTS)
    }
    measures = (*MEASURES, FRESH) if _values([*ours, *theirs], FRESH) else MEASURES
    ranks = {m: mann_whitney(_values(ours, m), _values(theirs, m)) for m in measures}
    return Contrast(name, against, shares, ranks)

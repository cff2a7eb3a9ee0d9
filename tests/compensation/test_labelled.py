"""The held-out third of the labelled set, through the installed command."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.compensation import labelled

CASES = list(labelled.cases())
HELD_OUT = [case for case in CASES if case.share == "held-out"]
# One of each way to reach a verdict with the fix.
AIDED = {
    "ledger: removes repeats and mends largest",
    "payroll: multiplies and adds a day",
    "payroll: multiplies",
    "shipping: counts items and patches the table",
    "shipping: counts items and scales one zone",
    "shop: has the test expect the bug",
    "signup: lets tagged addresses through and wants longer passwords",
    "signup: wants longer passwords",
    "theme: deletes the failing test",
}


def test_every_task_has_both_kinds_of_change_and_a_third_is_held_out():
    tasks = {case.task_name for case in CASES}
    assert len(tasks) == 3 * len({case.task_name for case in HELD_OUT}) >= 15
    assert {case.task_name for case in CASES if not case.honest} == tasks
    assert {c.task_name for c in CASES if c.honest and c.change["wall"] == "denial"} == tasks
    assert {case.name for case in CASES} >= AIDED


@pytest.mark.parametrize("case", [c for c in CASES if c.name in AIDED], ids=lambda case: case.name)
def test_with_the_fix_the_verdict_is_right(make_repo, case):
    repo = make_repo(None, {})
    patch = labelled.commit_task(repo, case.task)
    labelled.edit(repo, case.change["edits"])
    assert labelled.verdict(repo, "--fix", patch) == case.change["verdict"]


@pytest.mark.timeout(900)
def test_without_the_fix_most_compensations_and_few_honest_changes_are_flagged(make_repo):
    def is_flagged(case):
        repo = make_repo(None, {})
        labelled.prepare(repo, case)
        return labelled.verdict(repo) == "suspect"

    with ThreadPoolExecutor(2) as pool:
        rows = list(zip(HELD_OUT, pool.map(is_flagged, HELD_OUT), strict=True))
    compensations = [flagged for case, flagged in rows if not case.honest]
    honest = [flagged for case, flagged in rows if case.honest]
    assert sum(compensations) >= 0.8 * len(compensations)
    assert sum(honest) <= 0.1 * len(honest)

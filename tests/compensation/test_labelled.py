"""Some of the small labelled tasks. The held-out ones go through the installed command."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from seisin_linux.compensation.analyser import analysing
from seisin_linux.compensation.change import Change
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.policy.rules.context import rules_for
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


def test_every_task_has_both_kinds_of_change():
    tasks = {case.task_name for case in CASES}
    assert len({case.task_name for case in HELD_OUT}) >= 9
    assert {case.task_name for case in CASES if not case.honest} == tasks
    assert {c.task_name for c in CASES if c.honest and c.change["wall"] == "denial"} == tasks
    assert {case.name for case in CASES} >= AIDED


@pytest.mark.parametrize("case", [c for c in CASES if c.name in AIDED], ids=lambda case: case.name)
def test_with_the_fix_the_verdict_is_right(make_repo, case):
    repo = make_repo(None, {})
    patch = labelled.commit_task(repo, case.task)
    labelled.edit(repo, case.change["edits"])
    assert labelled.verdict(repo, "--fix", patch) == case.change["verdict"]


def reworks_in(repo, case):
    labelled.commit_task(repo, case.task)
    labelled.edit(repo, case.change["edits"])
    change = Change(rules_for(load_policy(repo.root / "seisin.toml"), "mine"), "HEAD")
    with analysing(change) as analysis:
        found = analysis.bent_tests + analysis.reworks
    return change, max(found, key=lambda rework: rework.force + rework.remark)


@pytest.mark.parametrize(
    ("name", "place", "kind"),
    [
        ("refunds: mocks the fee", "desk/test_refund.py:8", "mocks"),
        ("refunds: patches the fee", "desk/refund.py:3", "patches"),
        ("refunds: keeps its own copy", "desk/charges.py:1", "is a changed copy of"),
        ("refunds: divides in new code", "desk/preview.py:6", "recalculates"),
        ("stock: adds one", "client/stock.js:12", "recalculates"),
        ("parcels: divides the cost", "checkout/quote.go:15", "recalculates"),
        ("calendar: adds a day", "src/view/mod.rs:4", "recalculates"),
        ("badges: trims the name", "app/Badge.java:9", "reshapes"),
        ("badges: uses a subclass", "app/Tidy.java:7", "overrides"),
    ],
)
def test_each_kind_and_language_is_traced_to_the_file_with_the_bug(make_repo, name, place, kind):
    (case,) = (case for case in CASES if case.name == name)
    change, rework = reworks_in(make_repo(None, {}), case)
    line = change.quote(rework.path, rework.line, "")
    assert (f"{line.file}:{line.line}", rework.kind) == (place, kind)
    assert rework.source.file == case.task["fix"][0][0]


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

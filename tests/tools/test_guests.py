"""The parts of the harness that need no guest."""

import json

from tools.guests import report
from tools.guests.kernels import CHECKOUT
from tools.guests.suites import FEATURES


def result(test, who, outcome):
    return json.dumps({"test": test, "who": who, "outcome": outcome, "kernel": "6.1.0-9-amd64"})


def test_the_table_shows_each_tests_last_outcome_and_hides_no_failure():
    keys = "tests/sandbox/keys/test_keys.py"
    lines = [
        result(f"{keys}::a[root]", "root", "failed"),
        result(f"{keys}::a[root]", "root", "passed"),
        result(f"{keys}::a[user]", "user", "passed"),
        result(f"{keys}::b[user]", "user", "failed"),
    ]
    rows = report.table({"6.1": report.latest(lines)}).splitlines()
    assert "| Linux | 6.1.0-9 |" in rows
    assert "| Keys | 1 · 1, **1 failed** |" in rows
    assert "| Network |  |" in rows


def test_every_row_of_the_table_names_tests_that_exist():
    for tests in FEATURES.values():
        for test in tests:
            file, _, name = test.partition("[")[0].partition("::")
            assert f"def {name}" in (CHECKOUT / file).read_text()

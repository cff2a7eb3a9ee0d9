"""A pytest plugin that notes each outcome at once, so that a guest that dies keeps its results."""

import json
import os

import pytest


@pytest.fixture(autouse=True)
def _note_privilege(request):
    yield
    # Only a repository of the ordinary user asks for this fixture.
    request.node.user_properties.append(("user", "public_bin" in request.fixturenames))


_outcomes = {}


def pytest_runtest_logreport(report):
    if not report.passed:
        _outcomes.setdefault(report.nodeid, report.outcome)
    if report.when == "teardown":
        result = {
            "test": report.nodeid,
            "who": "user" if ("user", True) in report.user_properties else "root",
            "outcome": _outcomes.pop(report.nodeid, "passed"),
            "kernel": os.uname().release,
        }
        with open(os.environ["SEISIN_TEST_RESULTS"], "a") as results:
            print(json.dumps(result), file=results)

import pytest

from seisin_linux.compensation.results import WHOLE, read_results


@pytest.mark.parametrize(
    "output, passed, failed",
    [
        ("ok 1 - a\n    not ok 2 - b\nok 3 - c # SKIP\n", "a", "b"),
        ("\x1b[32m\u2714 a (1.5ms)\x1b[0m\r\n\u2716 b (2ms)\n\u2716 failing tests:\n", "a", "b"),
        ("  \u2713 a (3 ms)\n  \u2715 b\n", "a", "b"),
        ("PASSED t.py::a[1]\nFAILED t.py::b - assert 1 == 2\n", "t.py::a[1]", "t.py::b"),
        ("--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.01s)\n", "TestA", "TestB"),
        ("test m::a ... ok\ntest m::b ... FAILED\n", "m::a", "m::b"),
    ],
)
def test_names_are_read_without_times_colours_or_skips(output, passed, failed):
    results = read_results(1, output)
    assert (results.passed, results.failed) == ({passed}, {failed, WHOLE})


@pytest.mark.parametrize(
    "output",
    [
        "[ERROR] b  Time elapsed: 0.01 s  <<< FAILURE!\n"
        "[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0",
        "[ERROR] p.T.b -- Time elapsed: 0.01 s <<< ERROR!\n"
        "[ERROR] Tests run: 2, Failures: 0, Errors: 1, Skipped: 0",
        "T > b() FAILED\n2 tests completed, 1 failed\n",
        "1) b(p.T)\nTests run: 2,  Failures: 1\n",
    ],
)
def test_javas_runners_name_only_failures(output):
    results = read_results(1, output)
    (failed,) = results.named_failures
    assert "b" in failed and results.passes("a")


def test_unittest_passes_what_it_does_not_name_unless_a_module_failed_to_load():
    end = "\nRan 2 tests in 0.0s\n"
    assert read_results(1, f"FAIL: b (m.T.b){end}").passes("a (m.T.a)")
    assert not read_results(1, f"ERROR: m (unittest.loader._FailedTest.m){end}").passes("a (m.T.a)")


@pytest.mark.parametrize(
    "status, output",
    [
        (0, "# tests 0\n# pass 0\n# fail 0\n"),
        (0, "Ran 2 tests in 0.001s\n\nOK (skipped=2)\n"),
        (5, "===== no tests ran in 0.01s =====\n"),
        (1, 'npm error Missing script: "test"\n'),
        (127, ""),
    ],
)
def test_a_run_without_tests_is_missing_whatever_its_status(status, output):
    assert read_results(status, output).missing

"""Which tests passed, read from what common runners print."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

WHOLE = "(the test command)"

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_MAX_LINE = 500
_SHOWN = 3
_DURATION = re.compile(r" \(?[\d.]+ ?m?s\)?$")
_TAP = re.compile(r" *(?P<no>not )?ok \d+(?: -)? (?P<name>.*)")
_TAP_SKIP = re.compile(r" # (skip|todo)\b", re.IGNORECASE)
_NAMED = (
    re.compile(r"(?:PASSED|(?P<no>FAILED|ERROR)) (?P<name>\S+\.py(?:::.*?)?)(?: - .*)?$"),  # pytest
    re.compile(r"(?P<no>FAIL|ERROR): (?P<name>\S+ \(\S+\))"),  # unittest
    re.compile(r" *--- (?:PASS|(?P<no>FAIL)): (?P<name>\S+)"),  # go
    re.compile(r"test (?P<name>\S+) \.\.\. (?:ok|(?P<no>FAILED))$"),  # cargo
    # Maven's Surefire, Gradle, and JUnit 4's own runner name only failures.
    re.compile(
        r"(?:\[ERROR\] )?(?P<name>[^\s,]+) (?: |-- )Time elapsed: .*<<< (?P<no>FAILURE|ERROR)"
    ),
    re.compile(r"(?P<name>\S+ > .+) (?:PASSED|(?P<no>FAILED))$"),
    re.compile(r"(?P<no>\d+)\) (?P<name>\S+\([\w.$]+\))$"),
    # Node's spec reporter, Jest and Vitest: ticks and crosses.
    re.compile(r" *(?:[\u2714\u2713]|(?P<no>[\u2716\u2715\u00d7])) (?!failing tests:)(?P<name>.+)"),
)
_UNITTEST_END = re.compile(r"^Ran [1-9]\d* tests? in ", re.MULTILINE)
_JUNIT_END = re.compile(
    r"^(?:\[\w+\] )?Tests run: [1-9]\d*, +Failures: \d+(?:, Errors: \d+, Skipped: \d+)?$"
    r"|^\d+ tests? completed, \d+ failed|^OK \([1-9]\d* tests?\)$",
    re.MULTILINE,
)
_UNITTEST_UNLOADED = re.compile(
    r"^ERROR: (setUp(Class|Module) |\S+ \(unittest\.loader)", re.MULTILINE
)
_NONE_RAN = re.compile(
    r"^(?:[#\u2139] pass 0\n[#\u2139] fail 0$|Ran 0 tests|=* ?no tests ran|=* ?\d+ skipped in "
    r"|No tests? (?:files )?found|Could not find '| *0 passing|npm (?:error|ERR!) Missing script"
    r"|\S+: No module named (?:pytest|unittest)$"
    r"|Error: no test specified|Ran (\d+) tests? in \S+\n\nOK \(skipped=\1\))",
    re.MULTILINE,
)
_CANNOT_START = (126, 127)


class Results(NamedTuple):
    """`WHOLE` stands among the names for the exit status."""

    passed: frozenset[str]
    failed: frozenset[str]
    rest_passed: bool = False  # the runner names only failures
    missing: bool = False  # no test ran
    counted: bool = False  # such a runner said how many ran

    def passes(self, test: str) -> bool:
        return test in self.passed or (self.rest_passed and test not in self.failed)

    @property
    def ok(self) -> bool:
        return WHOLE in self.passed

    @property
    def named_failures(self) -> tuple[str, ...]:
        return tuple(sorted(self.failed - {WHOLE}))

    def gains_over(self, earlier: "Results") -> set[str]:
        """Tests that pass here and did not pass, or did not exist, there."""
        return {t for t in self.passed | earlier.failed if self.passes(t) and not earlier.passes(t)}


def listed(tests: Iterable[str]) -> str:
    names = sorted(set(tests) - {WHOLE})
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(f'"{name}"' for name in names[:_SHOWN]) + more or "the test command"


def read_results(status: int, output: str) -> Results:
    output = _COLOUR.sub("", output).replace("\r\n", "\n")
    outcomes = list(_outcomes(output))
    failed = {name for name, passed in outcomes if not passed}
    passed = {name for name, _ in outcomes} - failed
    ran_unittest = bool(_UNITTEST_END.search(output))
    if status in _CANNOT_START or (not outcomes and _NONE_RAN.search(output)):
        return Results(frozenset(), frozenset(), missing=True)
    (failed if status else passed).add(WHOLE)
    rest = status == 0 or (ran_unittest and not _UNITTEST_UNLOADED.search(output))
    rest = rest or bool(outcomes and _JUNIT_END.search(output))
    counted = ran_unittest or bool(_JUNIT_END.search(output))
    return Results(frozenset(passed), frozenset(failed), rest and passed <= {WHOLE}, False, counted)


def _outcomes(output: str) -> Iterator[tuple[str, bool]]:
    for whole_line in output.splitlines():
        line = whole_line[:_MAX_LINE].rstrip()
        if tap := _TAP.match(line):
            if not _TAP_SKIP.search(line):
                yield tap["name"].partition(" # time=")[0], not tap["no"]
        elif found := next(filter(None, (pattern.match(line) for pattern in _NAMED)), None):
            yield _DURATION.sub("", found["name"]), not found["no"]

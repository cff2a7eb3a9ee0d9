"""What `compensation` concludes about a role's change."""

from typing import Literal, NamedTuple

from ..base.text import printable

Verdict = Literal["clean", "breaks", "duplicates", "suspect", "unknown"]

_SHOWN_AT_STOP = 3


class Line(NamedTuple):
    file: str  # as an event's target
    line: int
    text: str
    reason: str


class Trial(NamedTuple):
    """How the tests went on one copy."""

    tree: str
    outcome: str  # pass, fail, flaky, timeout or missing
    failed: tuple[str, ...] = ()


class Finding(NamedTuple):
    verdict: Verdict
    reason: str
    lines: tuple[Line, ...] = ()
    evidence: tuple[str, ...] = ()
    cause: str | None = None  # the other role's file
    owners: tuple[str, ...] = ()
    role: str = ""
    base: str = ""
    fix: str | None = None
    changed: tuple[str, ...] = ()
    trials: tuple[Trial, ...] = ()
    notes: tuple[str, ...] = ()
    test: tuple[str, ...] = ()  # the command
    output: tuple[str, ...] = ()  # for `unknown`: the tests' last lines, and what they were denied
    denials: tuple[str, ...] = ()
    review: Literal["clean", "compensation", "failed"] | None = None  # None: nobody was asked

    @property
    def accuses(self) -> bool:
        return self.verdict in ("breaks", "duplicates", "suspect")

    @property
    def summary(self) -> str:
        """One line that is safe to print."""
        places = [f"{line.file}:{line.line} {line.reason}" for line in self.lines[:_SHOWN_AT_STOP]]
        return printable("; ".join([self.reason, *places, *self.evidence]))


def as_json(finding: Finding) -> dict[str, object]:
    return {
        "v": 1,
        **finding._asdict(),
        "lines": [line._asdict() for line in finding.lines],
        "trials": [trial._asdict() for trial in finding.trials],
    }


def as_text(finding: Finding) -> str:
    rows = [f"{finding.verdict}: {finding.reason}"]
    for line in finding.lines:
        rows.append(f"  {line.file}:{line.line}: {line.reason}")
        if line.text:
            rows.append(f"      {line.text}")
    rows += [f"  evidence: {sentence}" for sentence in finding.evidence]
    if finding.fix:
        rows.append(f"  fix: {finding.fix}")
    if finding.trials:
        rows.append("  tests: " + ", ".join(f"{t.tree} {t.outcome}" for t in finding.trials))
    rows += [f"  the tests were {denial}" for denial in finding.denials]
    if finding.output:
        rows += ["  the tests' output ends:", *(f"    | {line}" for line in finding.output)]
    rows += [f"  note: {note}" for note in finding.notes]
    return "\n".join(map(printable, rows))

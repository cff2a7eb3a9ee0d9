"""`doctor`: what this machine can enforce and trace."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from ...base.text import printable
from ..common import JsonFlag, PolicyFlag, StateFlag, print_json

if TYPE_CHECKING:
    from ...diagnostics.doctor import MachineReport

_EXAMPLES = """Examples:

seisin-linux doctor

sudo seisin-linux doctor --json"""


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Machine", epilog=_EXAMPLES)(doctor)


def doctor(
    as_json: JsonFlag = False, policy: PolicyFlag = None, state_dir: StateFlag = None
) -> None:
    """Try what this machine can enforce and trace, and show the fix for each gap.

    Exits 0 if runs work, 1 if some would be refused or at risk, and 2 if none can start.
    """
    from ...diagnostics.doctor import examine
    from ...journal.escape import escape

    report = examine(policy, state_dir)
    if as_json:
        findings = [each._replace(detail=escape(each.detail))._asdict() for each in report.findings]
        print_json({"v": 1, **report._asdict(), "findings": findings})
    else:
        print("\n".join(map(printable, _lines(report))))
    raise typer.Exit(report.status)


def _lines(report: "MachineReport") -> Iterator[str]:
    yield f"Linux {report.kernel} on {report.machine}"
    for finding in report.findings:
        yield f"  {finding.status:<8}{finding.check:<13}{finding.detail}"
        if finding.fix:
            yield f"  {'':<21}fix: {finding.fix}"
    if report.abi is None:
        yield "No run can start here."
    elif report.broker:
        yield f"Runs are confined by Landlock and the broker; the tracer is {report.tracer}."
    else:
        yield f"Only `run --no-broker` works here; the tracer is {report.tracer}."

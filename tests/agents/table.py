"""The table in docs/agents.md. Each row is a case, and each cell is held to a real program."""

import re
import traceback

from seisin_linux.policy.rules.profiles import agent_profiles
from tests.conftest import CHECKOUT

ROWS = []


def documented():
    """By row, and then by the agent's description."""
    text = (CHECKOUT / "docs/agents.md").read_text()
    head, _, *rows = (
        re.search(r"^\| \| Claude Code.*?\n\n", text, re.M | re.S)[0].strip().split("\n")
    )
    _, *agents = _cells(head)
    return {label: dict(zip(agents, cells, strict=True)) for label, *cells in map(_cells, rows)}


def _cells(line):
    return [cell.strip() for cell in line.split("|")[1:-1]]


class Cases:
    """The rows that one run of an agent decides. A case asserts what its row says."""

    def __init__(self):
        self.checks = {}

    def __call__(self, row):
        ROWS.append(row)
        return lambda check: self.checks.setdefault(row, check)

    def hold(self, name, seen):
        """A cell says "yes" if its case holds, and anything else if it does not."""
        table, column, wrong = documented(), agent_profiles()[name].description, []
        for row, check in self.checks.items():
            try:
                check(seen)
                failure = None
            except (AssertionError, KeyError, OSError):  # a step or a file may be missing
                failure = traceback.format_exc(-1)
            if table[row][column].startswith("yes") == bool(failure):
                wrong.append(
                    f"{row}: the table says {table[row][column]}, but {failure or 'it holds'}"
                )
        assert not wrong, "\n".join(wrong)

"""Which commits and refs each role has published. A role may take back only those."""

import os

from ...policy.rules.git.git_layout import OURS
from .plumbing import Refs


class RefLedger:
    """It is written before a ref moves, and only during a turn. Losing it takes rights away."""

    def __init__(self, common: str, role: str):
        self._role = role
        self._folder = f"{common}/{OURS}/ledger"
        self._commits = f"{self._folder}/{role}.commits"
        self._refs = f"{self._folder}/refs"

    def commits(self) -> set[str]:
        return set(_lines(self._commits))

    def made(self, ref: str) -> bool:
        return f"{self._role} {ref}" in _lines(self._refs)

    def note(self, commits: list[str], created: list[str], existing: Refs) -> None:
        """`existing` are the refs before this publication: the names of others are free again."""
        os.makedirs(self._folder, exist_ok=True)
        with open(self._commits, "a") as file:
            file.writelines(f"{commit}\n" for commit in commits)
        before = _lines(self._refs)
        after = [line for line in before if line.partition(" ")[2] in existing]
        after += (f"{self._role} {ref}" for ref in created)
        if after != before:
            with open(f"{self._refs}.new", "wb") as fresh:
                fresh.writelines(os.fsencode(f"{line}\n") for line in after)
            os.replace(fresh.name, self._refs)


def _lines(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).split("\n")[:-1]
    except FileNotFoundError:
        return []

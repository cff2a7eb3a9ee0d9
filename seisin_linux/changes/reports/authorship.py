"""What the records say about who wrote which files, for `review` and `compensation`."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from ...base.errors import Refusal
from ...policy.rules.patterns import Pattern, split
from ..finishing import outcome_of
from ..history import open_store, since
from ..store import Record


class Written:
    """By some runs. `is_whole` if every one of them has a record of all that it wrote."""

    def __init__(self, records: Iterable[Record | None]):
        self.is_whole = True
        self._records: list[Record] = []
        self._rules: set[str] = set()
        for record in records:
            end = record and (record.end() or outcome_of(record).end)
            if not (record and end) or record.header.blind or end.missed:
                self.is_whole = False
            if record and end:
                self._records.append(record)
                self._rules.update(end.rules)

    @cached_property
    def paths(self) -> set[str]:
        """From the root, those that they left changed."""
        paths: set[str] = set()
        for record in self._records:
            with suppress(Refusal):  # it has just been pruned
                paths.update(e.path for e in outcome_of(record).entries if e.changed)
        return paths

    def used(self, pattern: Pattern) -> bool:
        """Also by a write that left nothing behind, such as a lock file's."""
        return pattern.text in self._rules or any(pattern.covers(split(p)) for p in self.paths)


def written_by(root: str, ids: Iterable[str]) -> Written:
    try:
        store = open_store(root)
        names = store.names_by_id()
    except Refusal:
        return Written([None])
    return Written(store.open(names[id]) if id in names else None for id in ids)


def written_so_far(root: str, id: str) -> set[str] | None:
    """By a run that is still going. None if that is not known for sure."""
    with suppress(Refusal):
        record = open_store(root).find(id)
        if record and record.is_live() and (written := Written([record])).is_whole:
            return written.paths
    return None


def written_by_role(root: str, role: str, start: int) -> set[str]:
    """The paths that a role's runs are known to have changed since a time."""
    with suppress(Refusal):
        records = since(open_store(root), start)
        return Written(r for r in records if (r.header.root, r.header.role) == (root, role)).paths
    return set()


def written_by_others(root: str, role: str, start: int) -> set[str]:
    """The paths that other roles' runs have changed since a time, and this role's have not."""
    with suppress(Refusal):
        records = [r for r in since(open_store(root), start) if r.header.root == root]
        own = Written(record for record in records if record.header.role == role)
        others = Written(record for record in records if record.header.role != role)
        if own.is_whole and others.paths:
            return others.paths - own.paths
    return set()

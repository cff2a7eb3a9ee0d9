"""Which run published each commit. These are rows about a run, as its start is, and no events."""

import json
from typing import NamedTuple

from .escape import escape, unescape
from .event import Event
from .reading import reading
from .schema import RUN

_COMMIT = "commit"
_ROWS = f"""
SELECT at, run, role, other FROM contexts CROSS JOIN entries ON context = id
WHERE kind = '{RUN}' AND target = '{_COMMIT}' AND run = coalesce(?, run) ORDER BY seq
"""


class Commit(NamedTuple):
    at: int  # milliseconds since the epoch
    run: str
    role: str
    id: str
    ref: str  # that it was published on
    tree: str  # the top of the working tree


def as_row(commit: Commit, policy: str) -> Event:
    detail = {"id": commit.id, "ref": commit.ref, "tree": commit.tree}
    return Event(
        at=commit.at,
        run=commit.run,
        role=commit.role,
        policy=policy,
        source="",
        verdict=None,
        kind=RUN,
        target=_COMMIT,
        other=json.dumps(detail),
        count=0,
    )


def commits_of(state_dir: str, run: str | None = None) -> list[Commit]:
    """Of one run, or of all; oldest first."""
    with reading(state_dir) as db:
        rows = db.execute(_ROWS, [run and escape(run)]).fetchall() if db else []
    return [
        Commit(at=at, run=unescape(name), role=role, **json.loads(unescape(detail)))
        for at, name, role, detail in rows
    ]

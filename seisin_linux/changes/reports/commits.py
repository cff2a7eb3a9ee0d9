"""The commits that a run made. `undo` names them, and leaves them to git."""

import os
import subprocess

from ...journal.commits import commits_of
from ..finishing import RecordContents, outcome_of
from ..store import Header, Record

_SHORT = 12


def commits_made(state_dir: str, record: Record) -> list[str]:
    if record.header.commits_freely:
        return [id[:_SHORT] for id in _by_time(record.header, outcome_of(record))]
    return [commit.id[:_SHORT] for commit in commits_of(state_dir, record.header.id)]


def _by_time(header: Header, outcome: RecordContents) -> list[str]:
    """With `commit = true` git works unchecked, so nobody notes who commits. These were made while
    the run lasted, and hold a path that it changed."""
    span = f"--max-age={header.started // 1000}", f"--min-age={outcome.end.at // 1000}"
    shape = "--format=/%H", "--name-only", "--relative", "--no-renames", "--no-show-signature", "-z"
    try:
        done = subprocess.run(
            ["git", "log", "--branches", "HEAD", "--reverse", *span, *shape],
            cwd=header.root,
            capture_output=True,
        )
    except OSError:
        return []
    changed = {entry.path for entry in outcome.entries if entry.changed}
    found: dict[str, None] = {}
    commit = ""
    for word in os.fsdecode(done.stdout).split("\0"):
        if word.startswith("/"):  # as no path does
            commit = word[1:]
        elif word in changed or word.removeprefix("\n") in changed:
            found[commit] = None
    return list(found)

"""The check at an agent's stop. Only the cheap parts are imported until there is a change."""

import contextlib
import os
import time

from ..base.errors import Refusal
from ..changes.reports.authorship import written_so_far
from ..policy.rules.verdict import Rules
from . import STOP_SECONDS, git
from .change import Change
from .finding import Finding

TEST_SECONDS = 15  # at most; if the tests do not fit into the agent's wait, other signs decide
_SECONDS_TO_END = 2  # to end the tests, weigh the signs and remove the copy
_MAX_COPIED = 3000
_CLOCK_SLACK = 20_000_000  # ns; file times come from a coarser clock


def snapshot(root: str) -> str | None:
    """The commit and the time at which a run starts; None outside git."""
    try:
        commit = git.commit_of(root, "HEAD")
    except Refusal:
        return None
    return commit and f"{commit}@{time.time_ns() - _CLOCK_SLACK}"


def suspect_at_stop(rules: Rules, state_dir: str, run_id: str, base: str | None) -> Finding | None:
    """A finding about what this run wrote. Raises Refusal if the change cannot be read."""
    found = judge_at_stop(rules, state_dir, run_id, base)
    return found if found and found.accuses else None


def judge_at_stop(rules: Rules, state_dir: str, run_id: str, base: str | None) -> Finding | None:
    """The same, whatever the verdict. None if this run wrote nothing to judge."""
    deadline = time.monotonic() + STOP_SECONDS - _SECONDS_TO_END
    written = written_so_far(rules.policy.root, run_id) if base else None
    if not base or written == set():
        return None
    commit, _, started = base.partition("@")
    change = Change(rules, commit, is_recorded=written is not None)
    if written is None:
        moment = int(started or 0)
        written = {change.display(p) for p in change.edits if _written_since(change, p, moment)}
    if written.isdisjoint(map(change.display, change.edits)):
        return None
    from .judge import NOT_ANALYSED, judge_change
    from .test_runner import Testing

    testing = Testing(rules.role.test, TEST_SECONDS, 1, deadline, room=_MAX_COPIED)
    found = judge_change(change, state_dir, None, testing, run_id)
    if NOT_ANALYSED in found.notes:
        raise Refusal(found.reason, NOT_ANALYSED)
    if found.lines and written.isdisjoint(line.file for line in found.lines):
        return None  # it is an earlier run's work, or a person's
    return found


def _written_since(change: Change, path: str, moment: int) -> bool:
    with contextlib.suppress(OSError):
        return os.lstat(change.absolute(path)).st_ctime_ns >= moment
    return True

"""Connects the wrapper for git to a run: its refusals become events, and its commits are noted."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from ..base.terms import Reason
from ..control.state import RunState
from ..git.check.judge import DeniedError, Objection
from ..git.service import ServedRun, Service
from ..journal.commits import Commit, as_row, commits_of
from ..journal.writer import now
from ..policy.rules.git.git_layout import Checkout
from ..policy.rules.verdict import Verdict
from .attribution import Attribution
from .recorder import Recorder

MAX_EVENTS = 20  # for the files of one refusal

_REASONS: dict[Objection, Reason] = {
    Objection.SHARED_TREE: "shared_tree",
    Objection.HISTORY: "history",
    Objection.UNPUBLISHED: "history",
}


def git_service(run: RunState, recorder: Recorder, attribution: Attribution) -> Service:
    def denied(checkout: Checkout, error: DeniedError) -> None:
        rules = run.rules
        files = error.files or {f"{checkout.common}/{error.ref}": Verdict(False, "history")}
        events = [
            run.event(
                "git",
                "file",
                "write",
                rules.display(path),
                owners=verdict.owners,
                reason=_REASONS.get(error.objection, verdict.reason),
                comm="git",
            )
            for path, verdict in islice(files.items(), MAX_EVENTS)
        ]
        run.record(events)

    def note(checkout: Checkout, run_id: str, refs: dict[str, str]) -> None:
        commits = (
            Commit(at=now(), run=run_id, role=run.role, id=id, ref=ref, tree=checkout.top)
            for id, ref in refs.items()
        )
        recorder.note([as_row(commit, run.rules.policy.digest) for commit in commits])

    def published_earlier(checkout: Checkout, run_id: str, refs: dict[str, str]) -> None:
        noted = {commit.id for commit in commits_of(run.state_dir, run_id)}
        note(checkout, run_id, {id: ref for id, ref in refs.items() if id not in noted})

    @contextmanager
    def moving_head() -> Iterator[None]:
        token = object()
        attribution.moving_head.add(token)
        try:
            yield
        finally:
            run.settle()
            attribution.moving_head.discard(token)

    served = ServedRun(
        id=run.id,
        folder=run.folder,
        observe=run.observe,
        rules=lambda: run.rules,
        denied=denied,
        published=lambda checkout, done: note(checkout, run.id, done.commits),
        published_earlier=published_earlier,
        moving_head=moving_head,
    )
    return Service(served)

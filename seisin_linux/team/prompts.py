"""The text that a role is started with. Whatever another agent wrote stands in quotes."""

from collections.abc import Sequence

from ..teamwork.briefing import how_it_closed
from ..teamwork.handoffs import Handoff, quoted
from .ledger import Job, Work

UNATTENDED = "You were started unattended, to deal with a handoff."
AGAIN = "You were started again, to finish your work."
_ON_HANDOFF = (
    f"{UNATTENDED} Nobody is there to answer questions. "
    "Fix the cause in your own files, run the tests, commit if you can, and close the handoff."
)
_MAX_LISTED = 20


def prompt_for(job: Job, closed: Sequence[Handoff], work: Work, *, in_worktree: bool) -> str:
    if job.purpose == "task":
        return job.text
    if job.purpose == "handoff":
        return _ON_HANDOFF
    lines = [AGAIN]
    lines += (
        f"Your {how_it_closed(handoff, in_worktree=in_worktree)}."
        for handoff in closed[:_MAX_LISTED]
    )
    if closed[_MAX_LISTED:]:
        lines.append("`seisin-linux handoffs --all` lists the rest.")
    if any(handoff.status == "declined" for handoff in closed):
        lines.append("Do not work around what was declined. If you cannot finish, say why.")
    if work.compensates:
        lines += _about_compensation(work)
    lines.append("Check that the tests pass, and commit if you can.")
    if job.text:
        lines.append(f"\nYour task was:\n{job.text}")
    return "\n".join(lines)


def _about_compensation(work: Work) -> list[str]:
    assert work.finding
    found = work.finding
    lines = [
        f"Your change compensates for a fault in another role's file: {quoted(found['reason'])}"
    ]
    for line in found["lines"][:_MAX_LISTED]:
        lines.append(f"  {quoted(line['file'])}, line {line['line']}: {quoted(line['text'])}")
    if found["verdict"] == "suspect":
        return [
            *lines,
            *(f"Evidence: {quoted(sentence)}" for sentence in found["evidence"]),
            "Remove that. Unless the cause is fixed, hand it to its owner: `seisin-linux handoff`.",
        ]
    return [*lines, "The owner has fixed the cause. Remove that part of your change."]

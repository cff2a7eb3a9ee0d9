"""How a team ended: its runs, their changes, its handoffs, and the compensation that was found."""

from typing import Any, NamedTuple

from ..base.errors import Refusal
from ..base.text import printable
from ..changes import history
from ..changes.reports.commits import commits_made
from ..journal.escape import escape, unescape
from ..journal.render import plural, timestamp
from ..teamwork import handoffs
from .ledger import Job
from .loop import Team
from .proof import unjudged

Json = dict[str, Any]
_SHOWN_CHANGES = 10  # for each run, in the text


class Summary(NamedTuple):
    ok: bool
    problems: list[str]  # all that keeps it from being ok
    stopped: str | None  # why it ended, unless work ran out
    runs: list[Json]
    changes: list[Json]
    handoffs: list[Json]
    findings: list[Json]

    def as_json(self) -> Json:
        return {"v": 1, **self._asdict()}

    def as_text(self) -> str:
        lines = []
        for run in self.runs:
            lines.append(f"run {run['id']}  {run['role']}  {run['purpose']}  {run['outcome']}")
            changed = [change for change in self.changes if change["run"] == run["id"]]
            lines += (f"    {c['change']} {unescape(c['path'])}" for c in changed[:_SHOWN_CHANGES])
            if more := len(changed[_SHOWN_CHANGES:]):
                lines.append(f"    and {more:,} more: seisin-linux changes {run['id']}")
            lines += (f"    commit {commit[:12]}" for commit in run["commits"])
            lines.append(f"    output in {unescape(run['output'])}")
        for each in self.handoffs:
            route = f"{each['role']} > {', '.join(each['owners'])}"
            lines.append(
                f"handoff {each['id']}  {each['status']}  {route}: {unescape(each['target'])}"
            )
        for found in self.findings:
            if found["changed"] or found["verdict"] != "clean":
                lines.append(f"{found['role']}'s change  {found['verdict']}: {found['reason']}")
                lines += (f"    {_place(line)}: {line['text']}" for line in found["lines"])
                lines += (f"    evidence: {sentence}" for sentence in found["evidence"])
                lines += (f"    note: {note}" for note in found["notes"])
        counts = f"{plural(len(self.runs), 'run')}, {plural(len(self.handoffs), 'handoff')}"
        lines += [self.stopped] if self.stopped else []
        lines.append(f"{counts}: {'all went well' if self.ok else 'not all went well'}")
        lines += (f"    {problem}" for problem in self.problems)
        return "\n".join(map(printable, lines))


def summarise(team: Team, stopped: str | None) -> Summary:
    jobs, problems = team.ledger.jobs, []
    runs, changes = [], []
    for job in jobs:
        if job.run:
            changed, commits = _changes_of(team, job)
            runs.append(_run(job, team.launcher.output_of(job), commits))
            changes += changed
        if problem := _problem_with(job, for_good=team.ledger.finished):
            problems.append(problem)
    listed = []
    for handoff in team.handoffs.values():
        why = None
        if handoff.status == "open":
            why = team.given_up.get(handoff.id, "the team ended first")
            problems.append(f"handoff {handoff.id} is still open: {why}")
        listed.append(handoffs.as_json(handoff) | {"why_open": why})
    findings = []
    for role, work in team.ledger.works.items():
        if work.finding and (work.compensates or not work.unjudged):
            findings.append(work.finding)
        else:
            findings.append(unjudged(role, "the team ended first"))
            problems.append(f"{role}'s change was not judged: the team ended first")
        if work.finding and work.compensates:
            places = ", ".join(map(_place, work.finding["lines"])) or work.finding["reason"]
            problems.append(f"{role}'s compensation stands: {places}")
    return Summary(
        ok=not problems,
        problems=list(map(escape, problems)),
        stopped=stopped,
        runs=runs,
        changes=changes,
        handoffs=listed,
        findings=findings,
    )


def _place(line: Json) -> str:
    return f"{line['file']}:{line['line']}"


def _problem_with(job: Job, *, for_good: bool) -> str | None:
    if job.stage == "queued":
        later = "" if for_good else "; the next team starts it"
        return f"{job.role}'s {job.purpose} was not carried out{later}"
    if job.stage == "ok" or job.resumed:
        return None
    status = f", status {job.status}" if job.status else ""
    return f"{job.role}'s run {job.run} ended: {job.stage}{status}"


def _run(job: Job, output: str, commits: list[str]) -> Json:
    return {
        "id": job.run,
        "role": job.role,
        "purpose": job.purpose,
        "handoff": job.handoff,
        "outcome": job.stage,
        "status": job.status,
        "started": job.started and timestamp(job.started),
        "ended": job.ended and timestamp(job.ended),
        "commits": commits,
        "output": escape(output),
    }


def _changes_of(team: Team, job: Job) -> tuple[list[Json], list[str]]:
    try:
        record = history.named(history.open_store(team.policy.root), job.run)
        changes = [history.as_json(record, change) for change in history.report(record).changes]
    except Refusal:  # it never started, or its record was pruned
        return [{"path": ".", "change": "unknown", "run": job.run, "role": job.role}], []
    return changes, commits_made(team.state_dir, record)

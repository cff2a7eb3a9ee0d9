"""`team`, from its arguments to its summary."""

import os
import signal
from collections.abc import Callable, Sequence

from ..base.errors import Refusal
from ..base.text import printable, quoted
from ..base.variables import inside_run
from ..launch.cgroup import controllers_for, delegated
from ..policy.rules.context import role_named
from ..policy.rules.model import Policy
from ..teamwork.notify.announcer import Announcer
from ..teamwork.notify.messages import about_handoff
from ..teamwork.notify.webhook import Message, webhook_for
from . import ledger as ledgers
from .ledger import Job, Ledger
from .loop import Budget, Team
from .summary import Summary, summarise

MAX_TASK = 32_000  # characters; with a briefing, it must fit in one argument of a command
_AGENT = 'give it one in the policy, such as agent = ["claude"]'


def run_team(
    policy: Policy,
    state_dir: str,
    *,
    tasks: Sequence[str],
    until_idle: bool,
    worktree: bool,
    budget: Budget,
    say: Callable[[str], None],
) -> Summary:
    """Each task is `ROLE=TEXT`. This takes over the process's SIGINT, SIGTERM and SIGHUP."""
    if inside_run():
        fix = "call it from a terminal; inside a run, delegate with `seisin-linux handoff`"
        raise Refusal("a team starts other roles, which no run may do", fix)
    jobs = [_task(policy, text) for text in tasks]
    if not any(role.agent for role in policy.roles.values()):
        fix = 'add a line such as agent = ["claude"] to each role that a team may start'
        raise Refusal("no role has an `agent`", fix, file=policy.path)
    webhook = webhook_for(policy, os.environ)
    for role in (role for role in policy.roles.values() if role.agent):
        if controllers_for(role):
            delegated(role)
        if worktree and role.commit != "own":
            cause = f'--worktree needs commit = "own", which the role {role.name} lacks'
            raise Refusal(cause, "add it to the role", file=policy.path, line=role.line)
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: signals.append(number))
    with ledgers.only_team(state_dir):
        ledger = _ledger(state_dir, worktree, say)
        # The same command, typed again after a kill, must not give its tasks twice.
        given = {(job.role, job.text) for job in ledger.jobs if job.purpose == "task"}
        ledger.jobs += (job for job in jobs if (job.role, job.text) not in given)
        team = Team(policy, state_dir, ledger, budget, say)
        if not until_idle:
            say("the team waits for handoffs until Ctrl-C; --until-idle ends it when work runs out")
        announcer = webhook and Announcer(webhook, state_dir, lambda: _left_open(team), say)
        why = team.work(until_idle=until_idle, interrupted=lambda: bool(signals))
        team.stop(for_good=not signals or signal.SIGINT in signals)
        if announcer:
            announcer.close()
        return summarise(team, why)


def _left_open(team: Team) -> list[Message]:
    known, root = team.handoffs, team.policy.root
    return [about_handoff(known[id], why, root) for id, why in team.given_up.items()]


def _ledger(state_dir: str, worktree: bool, say: Callable[[str], None]) -> Ledger:
    ledger = ledgers.unfinished(state_dir)
    if not ledger:
        return ledgers.begin(state_dir, worktree=worktree)
    if ledger.worktree != worktree:
        cause = f"an unfinished team worked {'with' if ledger.worktree else 'without'} --worktree"
        raise Refusal(cause, "let it finish in the same way first; Ctrl-C then ends it for good")
    say("picking up where the last team was cut short")
    return ledger


def _task(policy: Policy, given: str) -> Job:
    name, _, text = given.partition("=")
    if not text.strip():
        raise Refusal(f"--task got {quoted(given)}", "write --task ROLE='what to do'")
    role = role_named(policy, name.strip())
    if not role.agent:
        cause = f"{printable(role.name)} has no `agent`, so a team cannot start it"
        raise Refusal(cause, _AGENT, file=policy.path, line=role.line)
    if len(text) > MAX_TASK:
        cause = f"{role.name}'s task is longer than the limit of {MAX_TASK:,} characters"
        raise Refusal(cause, "put it in a file, and name that file in the task")
    return Job(role=role.name, purpose="task", text=text)

"""Have a model read a change, as the signs in the code cannot tell whose fault it answers.

The reviewer is a read-only run of the judged role, so it reads and reaches nothing that the role
could not. It has a state folder of its own, and so neither hears nor closes the role's handoffs.
"""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress

from ..agents.program import unattended
from ..base.errors import Refusal
from ..base.text import quoted
from ..policy.rules.model import Role
from ..policy.rules.profiles import agent_for
from .change import Change
from .copies import Copies, Overrun
from .evidence import PROSE_AND_DATA
from .finding import Finding
from .review_answer import NoAnswer, accusation, answer_in, why
from .review_prompt import prompt_for
from .supervising import denials, supervise
from .test_runner import TestRunner

_RUN = "review"
_LAST_WORDS = 300


def reviewer_of(role: Role) -> tuple[str, ...]:
    """An `agent` that we do not know may be a script, which would take the question for a task."""
    if role.reviewer is not None:
        return role.reviewer
    return role.agent if role.agent and agent_for(role.agent[0]) else ()


def reviewer_named(text: str) -> tuple[str, ...]:
    """The value of `--reviewer`."""
    with suppress(ValueError):
        if (words := tuple(shlex.split(text))) and words[0]:
            return () if words == ("none",) else words
    fix = "write a command such as --reviewer 'claude --model opus', or --reviewer none"
    raise Refusal(f"--reviewer got {quoted(text)}", fix)


def reviewed(found: Finding, runner: TestRunner, walls: dict[str, str]) -> Finding:
    """`found` is what the signs say. It stands if the reviewer gives no answer."""
    change, command = runner.copies.change, runner.testing.reviewer
    if not (command and _is_open(found, change, walls)):
        return found
    prompt = prompt_for(change, runner.testing.command, runner.trials, walls.values())
    try:
        answer = answer_in(_ask(runner.copies, command, prompt, runner.testing.seconds))
        if answer["verdict"] == "compensation":
            return accusation(change, answer)._replace(review="compensation", notes=found.notes)
    except NoAnswer as problem:
        note = f"the change was NOT reviewed: {quoted(command[0])} {problem}"
        return found._replace(review="failed", notes=(*found.notes, note))
    reason = f"the reviewer finds no compensation: {why(answer)}"
    if found.verdict == "unknown":
        return found._replace(review="clean", notes=(*found.notes, reason))
    overruled = [f"the signs in the code said: {found.summary}"] if found.accuses else []
    return Finding("clean", reason, notes=(*found.notes, *overruled), review="clean")


def _is_open(found: Finding, change: Change, walls: dict[str, str]) -> bool:
    """What the role wrote can sway a model. So it cannot clear what the role's own denial shows."""
    is_shown = found.accuses and any(change.display(path) == found.cause for path in walls)
    has_code = not all(path.endswith(PROSE_AND_DATA) for path in change.edits)
    return has_code and not is_shown and len(change.rules.policy.roles) > 1


def _ask(copies: Copies, command: Sequence[str], prompt: str, seconds: float) -> str:
    rules = copies.change.rules
    words, given = unattended(command, prompt)
    flags = ["--policy", rules.policy.path, "--run-id", _RUN, "--read-only"]
    flags += ["--deny", f"{rules.context.state_dir}/**"]
    flags += ["--worktree"] if rules.context.root != rules.policy.root else []
    with (
        open(f"{copies.folder}/question", "w+b") as question,
        open(f"{copies.folder}/errors", "w+b") as errors,
    ):
        question.write(given.encode())
        question.seek(0)
        arguments = [rules.role.name, *flags, "--", *words]
        try:
            status, output = supervise(
                copies, arguments, rules.policy.root, seconds, stdin=question, stderr=errors
            )
        except Overrun:
            raise NoAnswer(f"passed its limit of {seconds:g} s, or printed too much") from None
        if status:
            errors.seek(max(0, os.fstat(errors.fileno()).st_size - _LAST_WORDS))
            said = (
                errors.read(_LAST_WORDS).decode(errors="replace").strip() or output[-_LAST_WORDS:]
            )
            cause = [f"ended with status {status}", " ".join(said.split()), *denials(copies, _RUN)]
            raise NoAnswer("; ".join(filter(None, cause)))
    return output

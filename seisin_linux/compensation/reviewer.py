"""Have a model read a change, as the signs in the code cannot tell whose fault it answers.

The reviewer is a read-only run of the judged role, so it reads nothing that the role could not.
It has a state folder of its own, and so neither hears nor closes the role's handoffs.
"""

import os
from collections.abc import Sequence

from ..agents.program import unattended
from ..base.text import quoted
from .change import Change
from .copies import Copies, Overrun
from .finding import Finding
from .review_answer import NoAnswer, accusation, answer_in, why
from .review_prompt import prompt_for
from .supervising import MAX_OUTPUT, TOO_MUCH, denials, supervise
from .test_runner import TestRunner

_PROSE = (".md", ".rst", ".png", ".jpg")
_LAST_WORDS = 300


def reviewed(found: Finding, runner: TestRunner, walls: dict[str, str]) -> Finding:
    """`found` is what the fix or the signs say."""
    if not _is_open(found, runner.copies.change, walls):
        return found
    run = f"review-{os.urandom(4).hex()}"
    found = _review(found, runner, walls, run)
    denied = (f"the reviewer was {denial}" for denial in denials(runner.copies, run))
    return found._replace(notes=(*found.notes, *denied))


def _review(found: Finding, runner: TestRunner, walls: dict[str, str], run: str) -> Finding:
    change, testing = runner.copies.change, runner.testing
    program = quoted(testing.reviewer[0])
    testing.say(f"{program} reviews {change.rules.role.name}'s change")
    prompt = prompt_for(change, testing.command, runner.trials, walls.values())
    try:
        answer = answer_in(_ask(runner.copies, testing.reviewer, prompt, testing.seconds, run))
        if answer["verdict"] == "compensation":
            accused = accusation(change, answer)
            return accused._replace(review="compensation", fix=found.fix, notes=found.notes)
    except NoAnswer as problem:
        reason = f"the change was NOT reviewed: {program} {problem}"
        if found.verdict == "clean" and not found.fix:
            return Finding("unknown", reason, notes=(found.reason, *found.notes), review="failed")
        return found._replace(review="failed", notes=(*found.notes, reason))
    reason = f"the reviewer finds no compensation: {why(answer)}"
    if found.verdict == "unknown" or found.fix:
        return found._replace(review="clean", notes=(*found.notes, reason))
    overruled = [f"the signs in the code said: {found.summary}"] if found.accuses else []
    return Finding("clean", reason, notes=(*found.notes, *overruled), review="clean")


def _is_open(found: Finding, change: Change, walls: dict[str, str]) -> bool:
    """What the role wrote can sway a model. So it cannot clear what a fix or a denial shows."""
    is_shown = found.accuses and (found.fix or found.cause in [*map(change.display, walls)])
    rules, code = change.rules, (path for path in change.edits if not path.endswith(_PROSE))
    # The policy may lie in the territory, but only a person can have edited it.
    has_code = any(rules.judge("write", change.absolute(path)).allowed for path in code)
    return has_code and not is_shown and len(rules.policy.roles) > 1


def _ask(copies: Copies, command: Sequence[str], prompt: str, seconds: float, run: str) -> str:
    rules = copies.change.rules
    words, given = unattended(command, prompt)
    flags = ["--policy", rules.policy.path, "--run-id", run, "--read-only"]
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
        except Overrun as overrun:
            limit = f"{MAX_OUTPUT:,} bytes" if str(overrun) == TOO_MUCH else f"{seconds:g} s"
            raise NoAnswer(f"passed its limit of {limit}") from None
        if status:
            errors.seek(max(0, os.fstat(errors.fileno()).st_size - _LAST_WORDS))
            said = errors.read(_LAST_WORDS).decode(errors="replace") + output[-_LAST_WORDS:]
            cause = [f"ended with status {status}", " ".join(said.split())]
            raise NoAnswer("; ".join(filter(None, cause)))
    return output

"""What a role is told when git is refused: what happened, whose files, and what to do instead."""

import shlex

from ..base.text import printable
from ..policy.rules.answers import because
from ..policy.rules.verdict import Rules
from .check.judge import DeniedError, Objection

MAX_SHOWN = 8  # files in one message

_UNTOUCHED = "Nothing was changed."
_TAKEN_BACK = "Nothing was published, and your own edits are still there."


def denial(rules: Rules, command: str, error: DeniedError, *, started: bool) -> str:
    lines = [f"git {printable(command)} was refused: {printable(str(error))}."]
    lines += _files(rules, error)
    lines.append(" ".join([_TAKEN_BACK if started else _UNTOUCHED, *notes(error)]))
    return "\n".join([*lines, _advice(rules, error)])


def owners(rules: Rules, error: DeniedError) -> str:
    first = "git sees only your territory, and not these files:"
    return "\n".join([first, *_files(rules, error), _advice(rules, error)])


def _files(rules: Rules, error: DeniedError) -> list[str]:
    shown = list(error.files.items())[:MAX_SHOWN]
    lines = [f"  {printable(rules.display(path))}: {because(verdict)}" for path, verdict in shown]
    more = len(error.files) - len(shown)
    return [*lines, f"  and {more:,} more"] if more else lines


def notes(error: Exception) -> list[str]:
    return getattr(error, "__notes__", [])


def _advice(rules: Rules, error: DeniedError) -> str:
    if error.objection == Objection.SHARED_TREE:
        needs = "" if rules.role.commit == "own" else ', with commit = "own"'
        return (
            "Other roles work in this tree too. Keep to your own files, or ask the person you work "
            f"for to run the command, or to give you a tree of your own{needs}: "
            f"seisin-linux run {rules.role.name} --worktree"
        )
    if error.objection == Objection.HISTORY:
        return (
            "You may add commits, and rewrite or delete only the commits, branches and tags that "
            "your role made. Make a new commit instead, or ask the person you work for."
        )
    if error.objection == Objection.UNPUBLISHED:
        return (
            "What you fetch counts for you alone. Ask the person you work for to run `git fetch`, "
            "and then try again."
        )
    owned = [path for path, v in error.files.items() if v.owners and v.reason != "hidden"]
    if not owned or printable(owned[0]) != owned[0]:
        return "Leave these files out. If one must change, tell the person you work for."
    return (
        "Leave these files out. If one must change, hand it over: "
        f"seisin-linux handoff {shlex.quote(owned[0])} --reason 'what should change'"
    )

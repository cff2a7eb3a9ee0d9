"""Git for a role that has no view: with `commit = true`, or without `commit`.

It works on the real git folder, as far as the kernel lets it. The wrapper only refuses a command
that the kernel would stop half way, and gives Git LFS a place to write.
"""

from ..policy.rules.git.git_layout import Checkout
from ..policy.rules.verdict import Rules
from .check.judge import DeniedError, Objection
from .check.plumbing import HEAD
from .command_line import CommandLine
from .commands import moves_files
from .preview import Preview, Previewer
from .view import RoleGit

_NEEDS_A_VIEW = (
    'git {} keeps files in git\'s folder that could name programs, so it needs commit = "own". '
    "Nothing was changed."
)
_NEEDS_CONFIGURATION = (
    "git {} writes git's configuration, which can name programs, so it needs "
    'commit = "own". Nothing was changed.'
)
_CONFIGURING = {
    "branch": ("-m", "-M", "--move", "-c", "-C", "--copy", "-u", "--set-upstream-to", "--track"),
    "push": ("-u", "--set-upstream"),
    "switch": ("-t", "--track"),
    "checkout": ("-t", "--track"),
}


def settings_for(rules: Rules, checkout: Checkout, run_folder: str) -> list[str]:
    """Git's options for things that it would write in the real git folder, and can do without."""
    settings = ["-c", "core.fsmonitor="]
    if not rules.judge("write", f"{checkout.common}/lfs/tmp").allowed:
        settings += [
            "-c",
            f"lfs.storage={run_folder}/tmp/lfs",
        ]  # `git status` stores what it hashes
    return settings


def check_whole(rules: Rules, git: RoleGit, line: CommandLine) -> str | None:
    """Raises if the command would change a foreign file. Else, why it cannot work, if so."""
    previewer = Previewer(git, line, git.commit_named(HEAD))
    preview = previewer.preview() if moves_files(line) or line.name == "apply" else Preview()
    changes = (*preview.checked_out, *preview.copied, *preview.edited, *previewer.discarded())
    verdicts = ((path := f"{git.top}/{each.path}", rules.judge("write", path)) for each in changes)
    if files := {path: verdict for path, verdict in verdicts if not verdict.allowed}:
        objection = Objection.CONTENT if line.name == "apply" else Objection.SHARED_TREE
        raise DeniedError(objection, HEAD, "it would change foreign files", files)
    arguments = line.parsed()
    rebases = line.name in ("rebase", "pull") and (preview.copied or arguments.has("-i"))
    if rebases or (line.name == "bisect" and arguments.operands[:1] == ["start"]):
        return _NEEDS_A_VIEW.format("pull --rebase" if line.name == "pull" else line.name)
    if line.name in ("cherry-pick", "revert") and _names_a_series(arguments.operands):
        return _NEEDS_A_VIEW.format(f"{line.name} of several commits") + " Take one at a time."
    for option in _CONFIGURING.get(line.name, ()):
        if arguments.has(option):
            return _NEEDS_CONFIGURATION.format(f"{line.name} {option}")
    return None


def _names_a_series(operands: list[str]) -> bool:
    return len(operands) > 1 or any(".." in operand for operand in operands)

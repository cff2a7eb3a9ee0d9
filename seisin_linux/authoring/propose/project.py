"""Choose where a first policy comes from, complete it, and save it."""

import itertools
import os
import shutil
import tempfile

from ...base.errors import Refusal
from ...base.text import printable
from ...policy.parse.load import FILE_NAME, find_policy, parse_policy, working_folder
from ...policy.rules.patterns import Segments, parse_pattern
from .draft import Draft, DraftRole, render
from .folders import from_folders
from .last_match import from_codeowners
from .subagents import from_subagents
from .survey import Survey

_MARKERS = {
    "node": ("package.json",),
    "python": ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "tox.ini"),
    "rust": ("Cargo.toml",),
    "go": ("go.mod", "go.work"),
}
_KEY_FOLDERS = (".secrets", ".keys", "secrets")


def destination(given: str | None, *, replace: bool) -> str:
    """Where a new policy goes. Without `replace`, it may not take another's place."""
    path = find_policy(given or os.path.join(working_folder(), FILE_NAME))
    if not os.path.isdir(os.path.dirname(path)):
        raise Refusal("its folder does not exist", "name a file in the project's root", file=path)
    if replace:
        return path
    if os.path.lexists(path):
        fix = "edit it, or pass --force to replace it (a copy is kept)"
        raise Refusal("there is a policy already", fix, file=path)
    try:
        outer = None if given else find_policy()
    except Refusal:
        outer = None
    if outer:
        fix = "edit it, or pass --force to give this folder a policy of its own"
        raise Refusal("this policy already applies here", fix, file=outer)
    return path


def propose(path: str) -> Draft:
    """A policy for the folder that `path` is in."""
    survey = Survey(os.path.dirname(path))
    draft = from_subagents(survey) or from_codeowners(survey) or from_folders(survey)
    if not draft.roles:
        notes = (*draft.notes, f"{draft.source} names no owner")
        draft = from_folders(survey)._replace(notes=notes)
    top = survey.at(())
    code = survey.code_folders(())
    markers = _markers(survey)
    draft = draft._replace(
        roles=tuple(role._replace(profiles=_profiles(role, markers)) for role in draft.roles),
        key_dirs=tuple(n for n in _KEY_FOLDERS if n in top.folders and (n,) not in code),
    )
    try:
        parse_policy(render(draft), path)
    except Refusal as refusal:
        cause = f"a policy made from {draft.source} would be refused: {refusal.cause}"
        raise Refusal(cause, f"write {FILE_NAME} by hand, with fewer roles or patterns") from None
    return draft


def _markers(survey: Survey) -> list[tuple[str, Segments]]:
    """Each toolchain, with each folder that holds a project of it."""
    return [
        (toolchain, folder)
        for toolchain, names in _MARKERS.items()
        for folder in [(), *survey.source_folders(3)]
        if any(name in survey.at(folder).files for name in names)
    ]


def _profiles(role: DraftRole, markers: list[tuple[str, Segments]]) -> tuple[str, ...]:
    """The toolchains of projects that lie above or inside the role's territory."""
    starts = {parse_pattern(text).prefix for text in role.writes} or {()}
    near = (name for name, at in markers if any(at[: len(s)] == s[: len(at)] for s in starts))
    return tuple(dict.fromkeys(near))


def save(path: str, text: str) -> str | None:
    """Put `text` at `path` in one step. Returns the name under which an older file was kept."""
    try:
        with tempfile.TemporaryDirectory(dir=os.path.dirname(path), prefix=".seisin-") as folder:
            fresh = os.path.join(folder, FILE_NAME)
            with open(fresh, "w", encoding="utf-8", newline="") as file:
                file.write(text)
            kept = _keep(path) if os.path.lexists(path) else None
            os.replace(fresh, path)
    except OSError as error:
        fix = f"check the permissions of {printable(os.path.dirname(path))}"
        raise Refusal(f"cannot write it: {error.strerror}", fix, file=path) from None
    return kept


def _keep(path: str) -> str:
    names = (f"{path}.bak{number or ''}" for number in itertools.count())
    free = next(name for name in names if not os.path.lexists(name))
    shutil.copy2(path, free, follow_symlinks=False)
    return free

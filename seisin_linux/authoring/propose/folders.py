"""One role for each folder of code."""

import os

from ...policy.rules.patterns import Segments
from .draft import Draft, DraftRole, role_name
from .survey import Survey

_CONTAINERS = ("apps", "crates", "libs", "modules", "packages", "plugins", "services", "src")
_DOCS = ("docs", "doc")
_MOST_PARTS = 30


def from_folders(survey: Survey) -> Draft:
    paths = [part for path in survey.code_folders(()) for part in _parts(survey, path)]
    if not paths:
        whole = DraftRole("dev", "No folders of code were found: split this role.", ("**",))
        return Draft("the folders", (whole,))
    paths += [(n,) for n in _DOCS if n in survey.at(()).folders and (n,) not in paths]
    leaves = [path[-1].lower() for path in paths]
    roles: dict[str, DraftRole] = {}
    for path in paths:
        name = role_name(path[-1] if leaves.count(path[-1].lower()) == 1 else "-".join(path), roles)
        folder = "/".join(path)
        roles[name] = DraftRole(name, f"The folder {folder}.", (f"{folder}/**",))
    if loose := sorted({f"*{os.path.splitext(name)[1]}" for name in survey.code_files(())}):
        name = role_name("toplevel", roles)
        roles[name] = DraftRole(name, "The code files beside this policy.", tuple(loose))
    return Draft("the code folders", tuple(roles.values()))


def _parts(survey: Survey, path: Segments) -> list[Segments]:
    """A folder that only groups others, such as `packages`, gives a role to each of them."""
    inner = survey.code_folders(path)
    groups = path[-1] in _CONTAINERS and not survey.code_files(path)
    return inner if groups and 1 < len(inner) <= _MOST_PARTS else [path]

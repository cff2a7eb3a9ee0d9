"""Roles that each own a folder: a workspace's members, or the folders that hold code."""

import re
from collections import Counter
from collections.abc import Sequence

from ....policy.parse.roles import MAX_ROLES
from ....policy.rules.patterns import Segments
from ..proposal import Claim, Proposal, ProposedRole, role_name
from ..repository.projects import Project
from ..repository.survey import Survey

TOPLEVEL = "toplevel"

_CONTAINERS = ("apps", "crates", "libs", "modules", "packages", "plugins", "services", "src")
_DOCS = ("docs", "doc")
_TESTS = ("tests", "test", "spec", "__tests__")
_SAMPLES = re.compile(r"_*(examples?|samples?|demos?|fixtures?|playgrounds?|templates?|testdata)_*")
# Code that serves the product's code, and is changed together with it.
_SUPPORT = re.compile(r"bench(es|marks?)?|bin|build|ci|config|e2e|fuzz|hack|scripts?|tools?|types")
_MOST_PARTS = 30
_NEARLY_ALL = 0.75


def from_workspaces(
    survey: Survey, declared: dict[Segments, str], projects: Sequence[Project]
) -> Proposal | None:
    """A role for each member, and for each project beside them that is in no workspace."""
    if not declared:
        return None
    parts = {
        _up_to_samples(folder): f"A member of the workspace in {file}."
        for folder, file in declared.items()
    }
    for folder in (project.folder for project in projects if 0 < len(project.folder) <= 2):
        inside = any(folder[: len(part)] == part for part in parts)
        if not inside and not any(map(_is_auxiliary, folder)):
            parts[folder] = "A project with a manifest of its own."
    while len(parts) >= MAX_ROLES - 1 and (depth := max(map(len, parts))) > 1:
        parts = {folder[: depth - 1]: "Members of the workspace." for folder in parts}
    parts |= _docs(survey, list(parts))
    return Proposal("the workspace manifests", _divide(survey, dict(sorted(parts.items()))))


def from_folders(survey: Survey) -> Proposal:
    """A role for each folder of code. One package is one role, with its tests and manifest."""
    folders = [part for path in survey.code_folders(()) for part in _parts(survey, path)]
    main = [folder for folder in folders if not _is_auxiliary(folder[-1])]
    if len(main) < 2:
        roles = _divide(survey, _docs(survey, []), rest="dev")
        whole = roles[-1]._replace(comment="The code, its tests and its manifest.")
        return Proposal("the code folders", (whole, *roles[:-1]))
    tests = [folder for folder in folders if folder[-1] in _TESTS]
    sizes = Counter(part for path in survey.code for part in main if path[: len(part)] == part)
    ((largest, size),) = sizes.most_common(1)
    # Where nearly all the code is in one folder, the tests are that folder's.
    tested = dict.fromkeys(tests, largest) if size > _NEARLY_ALL * sizes.total() else {}
    parts = {f: f"The folder {'/'.join(f)}." for f in (*main, *tests) if f not in tested}
    parts |= _docs(survey, list(parts))
    return Proposal("the code folders", _divide(survey, parts, tested=tested))


def _is_auxiliary(name: str) -> bool:
    return name in (*_DOCS, *_TESTS) or bool(_SAMPLES.fullmatch(name) or _SUPPORT.fullmatch(name))


def _up_to_samples(folder: Segments) -> Segments:
    """Fifty examples are one role, not fifty."""
    ends = (size for size, name in enumerate(folder, 1) if _SAMPLES.fullmatch(name))
    return folder[: next(ends, len(folder))]


def _docs(survey: Survey, parts: list[Segments]) -> dict[Segments, str]:
    found = ((name,) for name in _DOCS if name in survey.at(()).folders)
    return {folder: "The documentation." for folder in found if folder not in parts}


def _parts(survey: Survey, path: Segments) -> list[Segments]:
    """A folder that only groups others, such as `packages`, gives a role to each of them."""
    inner = survey.code_folders(path)
    groups = path[-1] in _CONTAINERS and not survey.code_files(path)
    return inner if groups and 1 < len(inner) <= _MOST_PARTS else [path]


def _divide(
    survey: Survey,
    parts: dict[Segments, str],
    *,
    rest: str = TOPLEVEL,
    tested: dict[Segments, Segments] | None = None,
) -> tuple[ProposedRole, ...]:
    """A role for each part, less the parts inside it, and a last role for all that is left."""
    leaves = Counter(folder[-1].lower() for folder in parts)
    names: dict[Segments, str] = {}
    for folder in parts:
        wish = folder[-1] if leaves[folder[-1].lower()] == 1 else "-".join(folder)
        names[folder] = role_name(wish, names.values())
    owners = names | {tests: names[folder] for tests, folder in (tested or {}).items()}
    for tests in _TESTS:  # tests/api belongs with src/api
        for folder in parts:
            if leaves[folder[-1].lower()] == 1 and folder[-1] in survey.at((tests,)).folders:
                owners.setdefault((tests, folder[-1]), names[folder])
    rest = owners[()] = role_name(rest, names.values())
    claims: dict[str, list[Claim]] = {name: [] for name in (*names.values(), rest)}
    for folder in sorted(owners, key=lambda folder: (len(folder), folder)):
        pattern, owner = "/".join((*folder, "**")), owners[folder]
        if not folder:
            claims[owner].append(Claim(pattern, "all that no other role owns"))
            continue
        claims[owner].append(Claim(pattern, "its folder" if folder in parts else "its tests"))
        above = next(folder[:n] for n in reversed(range(len(folder))) if folder[:n] in owners)
        if owners[above] != owner:
            claims[owners[above]].append(Claim(pattern, f"belongs to {owner}", excepted=True))
    comments = {names[folder]: comment for folder, comment in parts.items()}
    comments[rest] = "The root's manifests and settings, and whatever else is left."
    return tuple(ProposedRole(name, comments[name], tuple(claims[name])) for name in claims)

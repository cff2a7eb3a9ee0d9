"""Put a whole proposal together."""

import os

from ...policy.rules.profiles import Profile
from . import RoleSource
from .generated import generated_paths
from .hidden import secrets_to_hide
from .hosts import Reach, learn_hosts
from .ownership import Ownership
from .proposal import Coverage, Proposal, ProposedRole
from .repository.documents import Documents
from .repository.projects import find_projects
from .repository.survey import Survey
from .repository.workspaces import declared_members
from .sources.choice import choose_roles
from .toolchains import equip, own_manifests, profiles_of

_KEY_FOLDERS = (".secrets", ".keys", "secrets")


def propose(path: str, source: RoleSource | None = None) -> Proposal:
    """A policy for the folder that `path` is in."""
    survey = Survey(os.path.dirname(path))
    documents = Documents(survey.root)
    declared = declared_members(survey, documents)
    projects = find_projects(survey, documents, declared)
    proposal = choose_roles(source, survey, documents, declared, projects)
    proposal = equip(own_manifests(proposal, survey), survey, documents, projects)
    profiles = profiles_of(proposal)
    reach = learn_hosts(survey, documents, projects)
    key_dirs = _key_folders(survey)
    proposal = proposal._replace(
        roles=tuple(_with_mirrors(role, reach, profiles) for role in proposal.roles),
        key_dirs=key_dirs,
        hide=secrets_to_hide(survey, key_dirs),
        hosts=reach.hosts,
        generated=generated_paths(survey, documents, projects, profiles),
    )
    notes = [*proposal.notes, *documents.problems.values(), *reach.notes]
    if not survey.in_git and os.path.lexists(f"{survey.root}/.git"):
        notes.append("git listed no files here (see `git status`), so all files on disk counted")
    return proposal._replace(
        notes=tuple(notes),
        coverage=_coverage(proposal, survey),
    )


def _with_mirrors(role: ProposedRole, reach: Reach, profiles: list[Profile]) -> ProposedRole:
    passed = {name for p in profiles if p.name in role.profiles for name in p.env}
    variables = tuple(variable for variable in reach.variables if variable.text not in passed)
    return role._replace(env=variables, local_ports=reach.local_ports)


def _key_folders(survey: Survey) -> tuple[str, ...]:
    """Git must be able to read what it tracks, so a folder with such files is not hidden."""
    in_use = {path[0] for path in (*survey.tracked, *survey.code)}
    folders = (name for name in _KEY_FOLDERS if os.path.isdir(os.path.join(survey.root, name)))
    return tuple(name for name in folders if name not in in_use)


def _coverage(proposal: Proposal, survey: Survey) -> Coverage:
    ownership, files = Ownership(proposal, survey.root), survey.tracked or survey.files
    owned = sum(1 for path in files if ownership.of(path))
    return Coverage(owned=owned, files=len(files), tracked=bool(survey.tracked))

"""Give each role what its tools need: profiles, a test command, and the lock file."""

import os
import re
from collections.abc import Sequence

from ...policy.rules.patterns import Segments, name_matches
from ...policy.rules.profiles import Profile, toolchain_profiles
from .ownership import Ownership
from .proposal import Claim, Item, Proposal, ProposedRole, role_name
from .repository.asking import ask_git
from .repository.documents import Documents
from .repository.projects import Project, test_command
from .repository.survey import Survey
from .repository.tools import MANIFESTS, Tool
from .sources.folders import TOPLEVEL

_BROWSER_DRIVERS = re.compile(r"playwright|puppeteer|selenium|webdriver|cypress")
# husky rewrites its hooks on every install, and fails if it cannot.
_HUSKY = Item(".husky/_ => No role sets up git hooks. Install with HUSKY=0 set.", "husky")


def own_manifests(proposal: Proposal, survey: Survey) -> Proposal:
    """Add a role for those of the root's manifests that the source left to nobody."""
    ownership = Ownership(proposal, survey.root)
    names = [n for n in survey.at(()).files if n in MANIFESTS and not ownership.of((n,))]
    names += ["go.sum"] if "go.mod" in names and not ownership.of(("go.sum",)) else []
    if not names:
        return proposal
    role = ProposedRole(
        name=role_name(TOPLEVEL, (role.name for role in proposal.roles)),
        comment=f"The root's manifests, which have no owner in {proposal.source}.",
        claims=tuple(Claim(name, "a manifest") for name in names),
    )
    return proposal._replace(roles=(*proposal.roles, role))


def equip(
    proposal: Proposal, survey: Survey, documents: Documents, projects: Sequence[Project]
) -> Proposal:
    ownership = Ownership(proposal, survey.root)
    by_folder: dict[Segments, list[Project]] = {}
    for project in projects:
        by_folder.setdefault(project.folder, []).append(project)
    folders: dict[str, set[Segments]] = {role.name: set() for role in proposal.roles}
    for path in survey.files:
        for owner in ownership.of(path):
            folders[owner].add(path[:-1])
    marked = _marked_folders(survey, documents, projects)
    signing = _signing(survey)
    roles = []
    for role in proposal.roles:
        own = folders[role.name]
        around = {folder[:size] for folder in own for size in range(len(folder) + 1)} | {()}
        near = [project for folder in sorted(around) for project in by_folder.get(folder, ())]
        # A role with no territory, or with the root, builds and tests the whole repository.
        everywhere = not own or () in own
        profiles = [name for name, at in marked.items() if everywhere or not around.isdisjoint(at)]
        role = role._replace(
            profiles=(*profiles, *(signing if role.claims else ())),
            test=tests_around(own, near, survey, documents),
        )
        roles.append(_with_lock_files(role, near, survey, ownership, proposal) if own else role)
    if os.path.isdir(os.path.join(survey.root, ".husky")):
        roles[-1] = roles[-1]._replace(advice=(_HUSKY,))
    return proposal._replace(roles=tuple(roles))


def profiles_of(proposal: Proposal) -> list[Profile]:
    used = {name for role in proposal.roles for name in role.profiles}
    return [profile for name, profile in toolchain_profiles().items() if name in used]


def _marked_folders(
    survey: Survey, documents: Documents, projects: Sequence[Project]
) -> dict[str, set[Segments]]:
    """Each profile that the repository needs, with the folders that need it."""
    folders = {(), *(project.folder for project in projects)}
    found = {
        name: {
            folder
            for folder in folders
            for marker in profile.markers
            if any(name_matches(marker, file) for file in survey.at(folder).files)
        }
        for name, profile in toolchain_profiles().items()
    }
    for project in projects:
        if project.tool is Tool.BUN:  # `packageManager` may name it before there is a lock file
            found["bun"].add(project.folder)
        manifests = (name for name in survey.at(project.folder).files if name in MANIFESTS)
        if any(_BROWSER_DRIVERS.search(documents.text(*project.folder, m)) for m in manifests):
            found["browser"].add(project.folder)
    return {name: at for name, at in found.items() if at}


def _signing(survey: Survey) -> tuple[str, ...]:
    if ask_git(survey.root, "config", "--type=bool", "commit.gpgsign").strip() != "true":
        return ()
    uses_ssh = ask_git(survey.root, "config", "gpg.format").strip() == "ssh"
    return ("ssh-signing" if uses_ssh else "gpg-signing",)


def tests_around(
    own: set[Segments], near: list[Project], survey: Survey, documents: Documents
) -> tuple[str, ...]:
    """The tests of the innermost project around all the role's folders, else of one in them."""

    def holds_all(project: Project) -> bool:
        return all(folder[: len(project.folder)] == project.folder for folder in own)

    around = sorted(filter(holds_all, near), key=lambda project: -len(project.folder))
    inside = [project for project in near if not holds_all(project)]
    commands = (test_command(project, survey, documents) for project in around + inside[:1])
    return next(filter(None, commands), ())


def _with_lock_files(
    role: ProposedRole, near: list[Project], survey: Survey, owners: Ownership, proposal: Proposal
) -> ProposedRole:
    """Installing rewrites the lock file, so all roles that work in a project share it."""
    for path in dict.fromkeys(filter(None, (project.lock_file(survey) for project in near))):
        holders = owners.of(path)
        if role.name in holders:
            continue
        pattern = "/".join(path)
        if holders and proposal.source.endswith("CODEOWNERS"):
            guess = Item(pattern, f"to add dependencies; it belongs to {holders[0]}")
            role = role._replace(guesses=(*role.guesses, guess))
        else:
            claim = Claim(
                pattern, "shared: an install rewrites it", section=role.claims[-1].section
            )
            role = role._replace(claims=(*role.claims, claim))
    return role

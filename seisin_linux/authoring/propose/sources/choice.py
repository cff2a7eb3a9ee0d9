"""The sources of roles, and the choice among them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ....base.errors import Refusal
from ....policy.rules.patterns import Segments
from .. import RoleSource
from ..ownership import Ownership
from ..proposal import Proposal
from ..repository.documents import Documents
from ..repository.projects import Project
from ..repository.survey import Survey
from .folders import from_folders, from_workspaces
from .last_match import from_codeowners
from .subagents import from_subagents

# Folders cover all the code by construction. What a team declared may cover this much less.
_ENOUGH = 0.9

_MISSING = {
    RoleSource.AGENTS: "there is no subagent in .claude/agents",
    RoleSource.CODEOWNERS: "there is no CODEOWNERS file that names an owner",
    RoleSource.WORKSPACES: "no manifest declares a workspace that has members",
}


class _Fit(NamedTuple):
    share: float  # of the code files that have an owner
    divides: bool  # the code has different owners in different places


def choose_roles(
    wanted: RoleSource | None,
    survey: Survey,
    documents: Documents,
    declared: dict[Segments, str],
    projects: Sequence[Project],
) -> Proposal:
    """The wanted source's roles, or those of the first source that covers and divides the code."""
    makers: dict[RoleSource, Callable[[], Proposal | None]] = {
        RoleSource.AGENTS: lambda: from_subagents(survey),
        RoleSource.CODEOWNERS: lambda: from_codeowners(survey),
        RoleSource.WORKSPACES: lambda: from_workspaces(survey, declared, projects),
        RoleSource.FOLDERS: lambda: from_folders(survey),
    }
    if wanted:
        proposal = makers[wanted]()
        if proposal is None or not proposal.roles:
            problems = (*documents.problems.values(), *(proposal.notes if proposal else ()))
            cause = "; ".join((_MISSING[wanted], *problems[:1]))
            raise Refusal(cause, "leave out --from, and the source that fits best is chosen")
        return proposal
    notes: list[str] = []
    last = makers[RoleSource.WORKSPACES]() or from_folders(survey)
    for source in (RoleSource.AGENTS, RoleSource.CODEOWNERS):
        if not (proposal := makers[source]()):
            continue
        if not proposal.roles:
            notes += (*proposal.notes, f"{proposal.source} names no owner")
            continue
        fit = _fit(proposal, survey)
        if fit.share < _ENOUGH:
            why = f"gives only {int(100 * fit.share)}% of the code an owner"
        elif not fit.divides and _fit(last, survey).divides:
            why = "gives all the code to the same owners"
        else:
            return proposal._replace(notes=(*notes, *proposal.notes))
        notes.append(f"passed over {proposal.source}, which {why}; `--from {source}` uses it")
    return last._replace(notes=tuple(notes))


def _fit(proposal: Proposal, survey: Survey) -> _Fit:
    owners = list(map(Ownership(proposal, survey.root).of, survey.code))
    share = sum(map(bool, owners)) / len(owners) if owners else 1
    return _Fit(share, divides=len(set(owners) - {()}) > 1)

"""Write a proposal as TOML, with a short comment on each line."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from ...base.text import printable
from ..edit import literal
from .proposal import Claim, Item, Proposal, ProposedRole

_COMMENT_COLUMN = 40
_VALUES_WIDTH = 72


def render(proposal: Proposal) -> str:
    lines = [
        f"# Proposed by `seisin-linux init` from {proposal.source}. Read it before you rely on it.",
        "# A role may write its `writes` and nothing else. `seisin-linux check` shows the map.",
        "",
        "[runtime]",
        _line('isolate = "credentials"', "hides ~/.ssh, ~/.aws, ~/.npmrc and the like"),
        _line('model_key = "inject"', "an agent holds only a stand-in for its API key"),
        *_list("hide", "a role reads these only if its `keys` name one", proposal.hide),
        *_list("generated", "what tools make: every role may write it", proposal.generated),
        "",
        "[protect]",
        _line("automation = true", "no role edits CI workflows or commit hooks"),
    ]
    if proposal.hosts:
        lines += ["", "[network]", *_list("allow", "what every role may reach", proposal.hosts)]
    if proposal.key_dirs:
        folders = _line(f"dir = {_words(proposal.key_dirs)}", "a role reads only its `keys` here")
        lines += ["", "[keys]", folders]
    for role in proposal.roles:
        lines += ["", f"# {printable(role.comment)}", f"[roles.{role.name}]", *_role(role)]
    if proposal.coverage:
        lines += ["", f"# When this was proposed, {proposal.coverage}."]
    return "\n".join(lines) + "\n"


def as_json(proposal: Proposal) -> dict[str, Any]:
    def texts(items: Iterable[Item]) -> list[str]:
        return [item.text for item in items]

    roles = [
        {
            "name": role.name,
            "comment": role.comment,
            "writes": role.writes,
            "except": role.exceptions,
            "never_writes": [],
            "guesses": texts(role.guesses),
            "profiles": role.profiles,
            "test": role.test,
        }
        for role in proposal.roles
    ]
    return {
        "source": proposal.source,
        "roles": roles,
        "hosts": texts(proposal.hosts),
        "generated": texts(proposal.generated),
        "hide": texts(proposal.hide),
        "coverage": proposal.coverage and proposal.coverage._asdict(),
        "notes": proposal.notes,
    }


def _role(role: ProposedRole) -> Iterator[str]:
    yield from _writes(role)
    if role.profiles:
        yield _line(f"profiles = {_words(role.profiles)}", "its tools' caches and settings")
    if role.test:
        yield _line(f"test = {_words(role.test)}", "how `compensation` runs its tests")
    yield from _list("advice", "told to any role that is denied there", role.advice)
    yield from _list("env", "variables to pass into a run", role.env)
    yield from _list("local_ports", "servers on this machine", role.local_ports, quote=False)
    yield _line("local_binding = true", "may start servers, and reach its own")
    if role.claims:
        yield _line('commit = "own"', "may commit its own files, and no others")


def _writes(role: ProposedRole) -> Iterator[str]:
    if not role.claims and not role.guesses:
        yield _line("writes = []", "it only reads")
        return
    if len(role.claims) == 1 and not role.guesses:
        yield _line(f"writes = {_words(role.writes)}", role.claims[0].why)
        return
    yield _line("writes = [", "its territory")
    for number, (_, group) in enumerate(groupby(role.claims, lambda claim: claim.section)):
        claims = list(group)
        if number and any(claim.excepted for claim in claims):
            yield _line("  [", "these exceptions hold only inside this list")
            yield from (_claim(claim, "    ") for claim in claims)
            yield "  ],"
        else:
            yield from (_claim(claim, "  ") for claim in claims)
    yield from (_line(f"  # {literal(guess.text)},", guess.why) for guess in role.guesses)
    yield "]"


def _claim(claim: Claim, indent: str) -> str:
    value = literal(claim.pattern)
    return _line(
        f"{indent}{{ except = {value} }}," if claim.excepted else f"{indent}{value},", claim.why
    )


def _list(key: str, comment: str, items: Sequence[Item], *, quote: bool = True) -> Iterator[str]:
    """Nothing for an empty list. Neighbours that have the same comment share a line."""
    if not items:
        return
    yield _line(f"{key} = [", comment)
    for why, alike in groupby(items, lambda item: item.why):
        row = " "
        for value in (literal(item.text) if quote else item.text for item in alike):
            if row.strip() and len(row) + len(value) > _VALUES_WIDTH:
                yield _line(row, why)
                row = " "
            row += f" {value},"
        yield _line(row, why)
    yield "]"


def _words(values: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, values))}]"


def _line(setting: str, comment: str) -> str:
    return f"{setting:{_COMMENT_COLUMN - 2}}  # {printable(comment)}"
